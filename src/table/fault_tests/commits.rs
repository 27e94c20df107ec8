//! An acknowledged commit is in the table, once.

use super::store::Reply::{Denied, Lost, Outage, Repeated, True};
use super::store::Request::{Delete, List, Put};
use super::*;
use crate::StorageCause;

#[tokio::test]
async fn a_number_that_a_clean_up_has_freed_is_no_commit() {
    // The log of commits holds 16.
    for (others, reply) in [
        (2, True),
        (16, True),
        (17, True),
        (40, True),
        (2, Lost),
        (40, Lost),
    ] {
        let bucket = Bucket::new().await;
        let meanwhile = bucket.append_and_clean(1..1 + others);
        (bucket.store).on(Put, ".manifest", Fault::reply(reply).before(meanwhile));
        let ours = bucket.write(Mode::Append, 99).await.unwrap();
        assert_eq!(ours.version(), others as u64 + 2);
        assert_eq!(
            bucket.numbers().await,
            Vec::from_iter((0..=others).chain([99]))
        );
        assert_eq!(
            ours.versions().await.unwrap().len(),
            2,
            "the orphan is removed"
        );
    }
}

#[tokio::test]
async fn a_clean_up_that_meets_an_orphan_leaves_its_files() {
    let bucket = Bucket::new().await;
    let fault = Fault::default().before(bucket.append_and_clean(1..4));
    (bucket.store).on(Put, ".manifest", fault.after(bucket.append_and_clean(4..5)));
    bucket.write(Mode::Append, 99).await.unwrap();
    assert_eq!(bucket.numbers().await, [0, 1, 2, 3, 4, 99]);
}

#[tokio::test]
async fn a_commit_that_others_build_on_is_not_repeated() {
    for reply in [True, Lost, Repeated] {
        for (others, cleans) in [(0, false), (3, true), (40, false), (40, true)] {
            let bucket = Bucket::new().await;
            let fault = match cleans {
                true => Fault::reply(reply).after(bucket.append_and_clean(2..2 + others)),
                false => Fault::reply(reply).after(bucket.append(2..2 + others)),
            };
            bucket.store.on(Put, ".manifest", fault);
            assert_eq!(bucket.write(Mode::Append, 1).await.unwrap().version(), 2);
            assert_eq!(bucket.numbers().await, Vec::from_iter(0..2 + others));
        }
    }
}

#[tokio::test]
async fn a_commit_that_no_later_version_vouches_for_has_an_unknown_outcome() {
    for is_tagged in [false, true] {
        let bucket = Bucket::new().await;
        let other = bucket.clone();
        let meanwhile = async move {
            let mut table = other.open().await;
            if is_tagged {
                let (store, tag) = (table.store(), r#"{"version": 2, "manifestSize": 0}"#);
                let path = store.inside("_refs/tags/paper.json");
                store.put_new(&path, tag.into()).await.unwrap();
            }
            other.append(2..20).await;
            table.compact(Default::default()).await.unwrap();
            other.clean_up().await.unwrap();
        };
        (bucket.store).on(Put, ".manifest", Fault::default().after(meanwhile));
        let error = bucket.write(Mode::Append, 1).await.unwrap_err();
        assert_eq!(error.storage_cause(), Some(StorageCause::CommitUnknown));
        assert_eq!(bucket.numbers().await, Vec::from_iter(0..20));
        assert_eq!(bucket.open().await.checkout(2).await.is_ok(), is_tagged);
    }
}

#[tokio::test]
async fn an_orphan_that_stays_does_not_stop_clean_ups() {
    let bucket = Bucket::new().await;
    let other = bucket.clone();
    let meanwhile = async move {
        other.write(Mode::Overwrite, 1).await.unwrap();
        other.append_and_clean(2..3).await;
        other.store.on(Delete, ".manifest", Fault::reply(Denied));
    };
    (bucket.store).on(Put, ".manifest", Fault::default().before(meanwhile));
    let table = bucket.write(Mode::Append, 3).await.unwrap();
    assert_eq!(bucket.store.heal(), 0);
    let day = Duration::from_secs(86_400);
    table.cleanup_old_versions(day).await.unwrap();
    assert_eq!(bucket.numbers().await, [1, 2, 3]);
}

#[tokio::test]
async fn a_short_outage_is_waited_out_and_a_long_one_keeps_the_files() {
    let bucket = Bucket::new().await;
    bucket.store.on(Put, ".manifest", Fault::reply(Outage));
    bucket.write(Mode::Append, 1).await.unwrap();

    let store = bucket.store.clone();
    let outage = async move { (0..99).for_each(|_| store.on(List, "", Fault::reply(Outage))) };
    (bucket.store).on(Put, ".manifest", Fault::reply(Lost).after(outage));
    let error = bucket.write(Mode::Append, 2).await.unwrap_err();
    assert_eq!(error.storage_cause(), Some(StorageCause::CommitUnknown));
    bucket.store.heal();
    assert_eq!(bucket.numbers().await, [0, 1, 2]);
}

#[tokio::test]
async fn a_denied_commit_says_so() {
    let bucket = Bucket::new().await;
    (0..9).for_each(|_| bucket.store.on(Put, ".manifest", Fault::reply(Denied)));
    let error = bucket.write(Mode::Append, 1).await.unwrap_err();
    assert_eq!(error.storage_cause(), Some(StorageCause::PermissionDenied));
    assert_eq!(bucket.numbers().await, [0]);
}

#[tokio::test]
async fn a_denial_after_the_commit_leaves_its_outcome_unknown() {
    let bucket = Bucket::new().await;
    let store = bucket.store.clone();
    let expiry = async move { (0..99).for_each(|_| store.on(List, "", Fault::reply(Denied))) };
    (bucket.store).on(Put, ".manifest", Fault::default().after(expiry));
    let error = bucket.write(Mode::Append, 1).await.unwrap_err();
    assert_eq!(error.storage_cause(), Some(StorageCause::CommitUnknown));
    bucket.store.heal();
    assert_eq!(bucket.numbers().await, [0, 1]);
}

#[tokio::test]
async fn the_slower_of_two_creators_fails_or_appends_as_it_was_asked() {
    for (or_append, others) in [(false, 0), (false, 20), (true, 0), (true, 20)] {
        let bucket = Bucket::empty();
        let other = bucket.clone();
        let meanwhile = async move {
            other.write(Mode::Create, 0).await.unwrap();
            other.append_and_clean(1..1 + others).await;
        };
        (bucket.store).on(Put, ".manifest", Fault::default().before(meanwhile));
        let options = WriteOptions {
            or_append,
            ..Default::default()
        };
        let mut writer = Writer::new(bucket.uri.as_str(), options).await.unwrap();
        writer.write(ints(99..100)).await.unwrap();
        let outcome = writer.finish().await;
        assert!(or_append || matches!(outcome, Err(Error::TableExists(_))));
        let expected = (0..=others).chain(or_append.then_some(99));
        assert_eq!(bucket.numbers().await, Vec::from_iter(expected));
    }
}

#[tokio::test]
async fn a_failed_sync_is_no_success() {
    for (folder, cause, rows) in [
        ("data", None, 1),
        ("_versions", Some(StorageCause::CommitUnknown), 2),
    ] {
        let table = tempfile::tempdir().unwrap();
        let bucket = Bucket {
            uri: table.path().to_str().unwrap().into(),
            store: FaultyStore::default(),
        };
        bucket.write(Mode::Create, 0).await.unwrap();
        UNSYNCED.lock().unwrap().push(table.path().join(folder));
        let error = bucket.write(Mode::Append, 1).await.unwrap_err();
        assert!(matches!(error, Error::Storage(_)), "{error}");
        assert_eq!(error.storage_cause(), cause);
        assert_eq!(bucket.numbers().await.len(), rows);
    }
}
