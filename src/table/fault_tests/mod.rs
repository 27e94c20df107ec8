//! Commits, clean-ups and reads under faults that strike at chosen requests.

mod cleanups;
mod commits;
mod reads;
mod store;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use arrow::array::Float64Array;

use self::store::{Fault, FaultyStore};
use super::handle::Table;
use super::ops::CleanedUp;
use super::session::Session;
use super::store::{Location, Store};
use super::tests::{batch, ints, values, variable};
use super::write::{Mode, WriteOptions, Writer};
use crate::{Error, Result};

/// Folders on the disk that cannot be synced.
static UNSYNCED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
/// Tables on whose pages our decoder fails.
static UNDECODABLE: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub(super) fn before_sync(folder: &Path) -> io::Result<()> {
    match UNSYNCED.lock().unwrap().iter().any(|known| known == folder) {
        true => Err(io::Error::other("the device failed")),
        false => Ok(()),
    }
}

pub(super) fn before_decoding(store: &Store, items: usize) -> Result<()> {
    let tables = UNDECODABLE.lock().unwrap();
    // Shapes are few items, and get through so that large rows are still read in parts.
    match items > 100 && tables.iter().any(|uri| uri == store.location.uri()) {
        true => Err(Error::Format("planned".into())),
        false => Ok(()),
    }
}

/// A table on whose pages our decoder fails. Its `v` counts from 0 through two datasets of `length`
/// values, with one between them that lacks it.
pub(crate) async fn undecodable_table(length: usize) -> Result<Table> {
    let bucket = Bucket::empty();
    let all = Float64Array::from_iter_values((0..2 * length).map(|n| n as f64));
    let column = variable("v", Arc::new(all), &[Some(length), None, Some(length)]);
    let mut writer = Writer::new(bucket.uri.as_str(), Default::default()).await?;
    writer.write(batch(vec![column])).await?;
    let table = writer.finish().await?;
    UNDECODABLE.lock().unwrap().push(bucket.uri);
    Ok(table)
}

/// A table in a faulty store. Each of its datasets is one number.
#[derive(Clone)]
struct Bucket {
    uri: String,
    store: FaultyStore,
}

impl Bucket {
    fn empty() -> Self {
        let bucket = Self {
            uri: format!("faulty://{}/table", uuid::Uuid::new_v4()),
            store: FaultyStore::default(),
        };
        bucket.mount();
        bucket
    }

    /// Each time, the session takes it for a new store, of which it has nothing cached.
    fn mount(&self) {
        self.mount_in(Session::global());
    }

    /// The table in `session`, which then has nothing cached of it.
    fn mount_in(&self, session: &Session) -> Location {
        let (root, store) = (self.uri.trim_end_matches("table"), self.store.clone());
        (session.register_object_store(root, Arc::new(store))).unwrap();
        Location::from(self.uri.as_str()).with_session(session)
    }

    /// With the dataset 0, in version 1.
    async fn new() -> Self {
        let bucket = Self::empty();
        bucket.write(Mode::Create, 0).await.unwrap();
        bucket
    }

    async fn write(&self, mode: Mode, number: i32) -> Result<Table> {
        let options = WriteOptions {
            mode,
            ..Default::default()
        };
        let mut writer = Writer::new(self.uri.as_str(), options).await?;
        writer.write(ints(number..number + 1)).await?;
        writer.finish().await
    }

    /// Commits each number on its own.
    fn append(&self, numbers: std::ops::Range<i32>) -> impl Future<Output = ()> + Send + use<> {
        let bucket = self.clone();
        async move {
            for number in numbers {
                bucket.write(Mode::Append, number).await.unwrap();
            }
        }
    }

    fn append_and_clean(
        &self,
        numbers: std::ops::Range<i32>,
    ) -> impl Future<Output = ()> + Send + use<> {
        let (append, bucket) = (self.append(numbers), self.clone());
        async move {
            append.await;
            bucket.clean_up().await.unwrap();
        }
    }

    async fn open(&self) -> Table {
        Table::open(self.uri.as_str()).await.unwrap()
    }

    async fn clean_up(&self) -> Result<CleanedUp> {
        self.open().await.cleanup_old_versions(Duration::ZERO).await
    }

    /// The datasets of the latest version, which must be whole.
    async fn numbers(&self) -> Vec<i32> {
        let table = self.open().await;
        table.verify().await.unwrap();
        let values = values(&table).await.unwrap();
        values.into_iter().map(|value| value as i32).collect()
    }

    async fn files(&self, folder: &str) -> Vec<object_store::path::Path> {
        let store = self.open().await.store().clone();
        let files = store.list(&store.inside(folder)).await.unwrap();
        files.into_iter().map(|file| file.location).collect()
    }
}
