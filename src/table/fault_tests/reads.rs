//! Reads tell damage from an outage, and cost no more requests than they need.

use object_store::ObjectStoreExt;

use super::store::Reply::{Denied, Outage};
use super::store::Request::{Get, List, Put};
use super::*;
use crate::{ErrorKind, StorageCause};

const ROOM_BYTES: u64 = 128 << 20;

#[tokio::test]
async fn a_store_that_refuses_is_not_called_damaged() {
    let causes = [
        (Outage, StorageCause::Unavailable),
        (Denied, StorageCause::PermissionDenied),
    ];
    let requests = [
        (List, "_versions"),
        (Get, ".manifest"),
        (Get, "_deletions"),
        (Get, ".lance"),
    ];
    // Without room for whole files, even a small one is read in parts.
    let session = Session::new();
    let _all_room = session.room_for_file(ROOM_BYTES).unwrap();
    for (reply, cause) in causes {
        // After one request for a data file, its footer is known and the pages are next.
        for ((request, part), passed) in requests.into_iter().zip([0; 4]).chain([(requests[3], 1)])
        {
            let bucket = Bucket::empty();
            let mut writer = Writer::new(bucket.uri.as_str(), Default::default())
                .await
                .unwrap();
            writer.write(ints(0..3)).await.unwrap();
            let mut table = writer.finish().await.unwrap();
            table.delete("array_has(v.values, 1)").await.unwrap();
            let session = if passed > 0 {
                &session
            } else {
                Session::global()
            };
            let location = bucket.mount_in(session);
            (0..passed).for_each(|_| bucket.store.on(request, part, Fault::default()));
            (0..9).for_each(|_| bucket.store.on(request, part, Fault::reply(reply)));
            let read = async { values(&Table::open(location).await?).await };
            let error = read.await.unwrap_err();
            assert_eq!(
                (error.kind(), error.storage_cause()),
                (ErrorKind::Storage, Some(cause))
            );
            assert!(!error.to_string().contains("damaged"), "{error}");
            bucket.store.heal();
            assert_eq!(bucket.numbers().await, [0, 2]);
        }
    }
}

#[tokio::test]
async fn a_rewrite_that_storage_spoils_is_not_committed() {
    for widens in [false, true] {
        let bucket = Bucket::new().await;
        bucket.append(1..3).await;
        let (old, other) = (bucket.files("data").await, bucket.clone());
        let spoil = async move {
            let (all, objects) = (other.files("data").await, &other.store.objects);
            let new = all.iter().find(|file| !old.contains(file)).unwrap();
            let mut content = objects
                .get(new)
                .await
                .unwrap()
                .bytes()
                .await
                .unwrap()
                .to_vec();
            content[0] ^= 1;
            objects.put(new, content.into()).await.unwrap();
        };
        (bucket.store).on(Put, ".lance", Fault::default().after(spoil));
        let mut table = bucket.open().await;
        let outcome = match widens {
            true => table.widen("v", &arrow::datatypes::DataType::Int64).await,
            false => table.compact(Default::default()).await.map(drop),
        };
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Damaged);
        assert_eq!(bucket.open().await.version(), 3);
        assert_eq!(bucket.files("data").await.len(), 3);
    }
}

#[tokio::test]
async fn a_time_is_found_in_few_manifests() {
    let bucket = Bucket::new().await;
    for number in 1..64 {
        tokio::time::sleep(Duration::from_millis(2)).await;
        bucket.append(number..number + 1).await;
    }
    let table = bucket.open().await;
    let versions = table.versions().await.unwrap();
    for info in &versions {
        let before = bucket.store.count(Get, ".manifest");
        assert_eq!(
            table.as_of(info.timestamp).await.unwrap().version(),
            info.version
        );
        assert!(bucket.store.count(Get, ".manifest") - before <= 7 + 2);
    }
    let too_early = versions[0].timestamp - chrono::TimeDelta::seconds(1);
    let error = table.as_of(too_early).await.unwrap_err().to_string();
    assert!(
        error.ends_with(&versions[0].timestamp.to_string()),
        "{error}"
    );
}

#[tokio::test]
async fn a_small_file_is_kept_whole_only_while_the_session_has_room() {
    let (bucket, session) = (Bucket::new().await, Session::new());
    session.set_cache_size(0);
    let table = Table::open(bucket.mount_in(&session)).await.unwrap();
    let requests = async || {
        let before = bucket.store.count(Get, ".lance");
        assert_eq!(values(&table).await.unwrap(), [0.0]);
        bucket.store.count(Get, ".lance") - before
    };
    let all_room = session.room_for_file(ROOM_BYTES).unwrap();
    assert!(requests().await > 1);
    drop(all_room);
    assert_eq!(requests().await, 1);
}
