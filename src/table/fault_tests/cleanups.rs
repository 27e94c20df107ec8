//! A clean-up takes nothing that a version needs, and says when it fails.

use object_store::ObjectStoreExt;

use super::store::Reply::Denied;
use super::store::Request::{Delete, Get, List, Put};
use super::*;
use crate::StorageCause;
use crate::table::store::{CHECKED_KEY, MANIFEST_MARK};

/// Version 1 has the dataset 0, and version 2 only the dataset 1.
async fn overwritten() -> Bucket {
    let bucket = Bucket::new().await;
    bucket.write(Mode::Overwrite, 1).await.unwrap();
    bucket
}

/// Lets `work` in just before or just after a request.
fn around(is_before: bool, work: impl Future<Output = ()> + Send + 'static) -> Fault {
    match is_before {
        true => Fault::default().before(work),
        false => Fault::default().after(work),
    }
}

#[tokio::test]
async fn a_clean_up_at_any_step_of_a_restore_leaves_a_whole_table() {
    let mut outcomes = Vec::new();
    for (request, part) in [
        (Get, ".manifest"),
        (Put, ".tmp"),
        (Get, ".lance"),
        (Put, ".manifest"),
    ] {
        for is_before in [true, false] {
            let bucket = overwritten().await;
            let mut table = bucket.open().await;
            (bucket.store).on(
                request,
                part,
                around(is_before, bucket.append_and_clean(0..0)),
            );
            let restored = table.restore(1).await.is_ok();
            assert_eq!(bucket.store.heal(), 0);
            assert_eq!(bucket.numbers().await, [if restored { 0 } else { 1 }]);
            let left = bucket.files("_versions").await;
            assert!(left.iter().all(|file| file.extension() == Some("manifest")));
            outcomes.push(restored);
        }
    }
    assert!(outcomes.contains(&true) && outcomes.contains(&false));
}

#[tokio::test]
async fn a_restore_at_any_step_of_a_clean_up_leaves_a_whole_table() {
    let mut outcomes = Vec::new();
    for (request, part) in [
        (List, "_refs"),
        (List, "data"),
        (Delete, ".manifest"),
        (Delete, ".lance"),
    ] {
        for is_before in [true, false] {
            let bucket = overwritten().await;
            let mut table = bucket.open().await;
            let (sender, restored) = tokio::sync::oneshot::channel();
            let restore = async move { sender.send(table.restore(1).await.is_ok()).unwrap() };
            bucket.store.on(request, part, around(is_before, restore));
            bucket.clean_up().await.unwrap();
            let restored = restored.await.unwrap();
            assert_eq!(bucket.numbers().await, [if restored { 0 } else { 1 }]);
            outcomes.push(restored);
        }
    }
    assert!(outcomes.contains(&true) && outcomes.contains(&false));
}

#[tokio::test]
async fn a_clean_up_spares_a_restore_of_a_version_that_it_never_saw() {
    let bucket = overwritten().await;
    let (pinned, is_pinned) = tokio::sync::oneshot::channel();
    let (cleaned, is_cleaned) = tokio::sync::oneshot::channel();
    let (restored, is_restored) = tokio::sync::oneshot::channel();

    let other = bucket.clone();
    let after_pins_are_read = async move {
        let pause = async move {
            pinned.send(()).unwrap();
            is_cleaned.await.unwrap()
        };
        (other.store).on(Put, ".manifest", Fault::default().before(pause));
        let mut table = other.open().await;
        tokio::spawn(async move { restored.send(table.restore(3).await) });
        is_pinned.await.unwrap();
        other.clean_up().await.unwrap();
    };
    let other = bucket.clone();
    let after_survey = async move {
        other.open().await.restore(1).await.unwrap();
        other.write(Mode::Overwrite, 2).await.unwrap();
        let fault = Fault::default().after(after_pins_are_read);
        other.store.on(List, "_versions", fault);
    };
    (bucket.store).on(Delete, ".manifest", Fault::default().before(after_survey));
    bucket.clean_up().await.unwrap();
    cleaned.send(()).unwrap();
    is_restored.await.unwrap().unwrap();
    assert_eq!(bucket.numbers().await, [0]);
}

#[tokio::test]
async fn a_clean_up_that_cannot_remove_a_file_fails_and_leaves_no_broken_version() {
    for (part, versions) in [(".manifest", 2), (".lance", 1)] {
        let bucket = overwritten().await;
        bucket.store.on(Delete, part, Fault::reply(Denied));
        let error = bucket.clean_up().await.unwrap_err();
        assert_eq!(error.storage_cause(), Some(StorageCause::PermissionDenied));
        assert!(error.to_string().contains(part), "{error}");
        assert_eq!(bucket.files("_versions").await.len(), versions);
        assert_eq!(bucket.files("data").await.len(), 2);
    }
}

#[tokio::test]
async fn no_flipped_bit_in_the_latest_manifest_costs_a_file() {
    for has_checksum in [true, false] {
        let bucket = Bucket::new().await;
        bucket.append(1..3).await;
        let (table, data) = (bucket.open().await, bucket.files("data").await);
        let objects = &bucket.store.objects;
        let mut manifests = Vec::new();
        for path in bucket.files("_versions").await {
            manifests.push((table.store().read(&path).await.unwrap().unwrap(), path));
        }
        let (mut content, latest) = (manifests[0].0.to_vec(), &manifests[0].1);
        // Another writer's manifest has neither mark.
        for mark in [MANIFEST_MARK, CHECKED_KEY.as_bytes()]
            .into_iter()
            .filter(|_| !has_checksum)
        {
            let at = content.windows(mark.len()).position(|bytes| bytes == mark);
            content[at.unwrap()] = b'x';
        }
        let mut refused = 0;
        for bit in 0..content.len() * 8 {
            let mut flipped = content.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            for (content, path) in &manifests {
                objects.put(path, content.clone().into()).await.unwrap();
            }
            objects.put(latest, flipped.into()).await.unwrap();
            refused += usize::from(table.cleanup_old_versions(Duration::ZERO).await.is_err());
            for file in &data {
                assert!(objects.head(file).await.is_ok(), "bit {bit}");
            }
        }
        assert_eq!(refused == content.len() * 8, has_checksum);
    }
}
