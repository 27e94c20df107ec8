//! The folder of a table, on a disk or in an object store.

mod disk;
mod litter;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use lance_io::object_store::{ObjectStore, ObjectStoreParams, StorageOptionsAccessor};
use moka::sync::Cache;
use object_store::path::Path;
use object_store::{ObjectStoreExt, PutMode};
use tokio::io::AsyncWriteExt;

pub(crate) use litter::Litter;

use super::{Location, runtime};
use crate::{Error, Result};

/// Stores that can refuse to replace an object, which every commit relies on.
const SCHEMES: [&str; 5] = ["file", "s3", "gs", "az", "abfss"];

/// A connection to a table's folder. Clones share it.
#[derive(Clone)]
pub(crate) struct Store {
    /// Tells this connection from all others, in cache keys.
    pub id: u64,
    /// Absolute.
    pub location: Arc<Location>,
    pub objects: Arc<ObjectStore>,
    pub base: Path,
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.location.fmt(f)
    }
}

impl Store {
    pub async fn connect(location: &Location) -> Result<Self> {
        type Key = (String, BTreeMap<String, String>);
        // Connections expire, so that changed credentials in the environment take effect.
        static OPEN: LazyLock<Cache<Key, Store>> = LazyLock::new(|| {
            let cache = Cache::builder().max_capacity(256);
            cache.time_to_live(Duration::from_secs(900)).build()
        });
        static COUNT: AtomicU64 = AtomicU64::new(0);

        runtime::handle()?;
        let location = location.absolute()?;
        let options = location.storage_options().clone();
        let key = (location.uri().into(), options.into_iter().collect());
        if let Some(store) = OPEN.get(&key) {
            return Ok(store);
        }
        if let Some((scheme, _)) = location.uri().split_once("://")
            && !SCHEMES.contains(&scheme)
        {
            return Err(Error::InvalidArgument(format!(
                "'{location}': a table lives at a path, or at a URI with a scheme of {SCHEMES:?}"
            )));
        }
        let params = params(&location);
        let (objects, base) =
            ObjectStore::from_uri_and_params(Arc::default(), location.uri(), &params)
                .await
                .map_err(|error| {
                    let error = Error::from(error).map_message(|text| location.redact(text));
                    error.about(format_args!("cannot reach '{location}'"))
                })?;
        let store = Self {
            id: COUNT.fetch_add(1, Ordering::Relaxed),
            location: Arc::new(location),
            objects,
            base,
        };
        OPEN.insert(key, store.clone());
        Ok(store)
    }

    /// A storage client's error as users may see it.
    pub fn error(&self, doing: impl fmt::Display, error: impl Into<Error>) -> Error {
        let error = error.into().map_message(|text| self.location.redact(text));
        error.about(format_args!("table '{}': cannot {doing}", self.location))
    }

    /// The path of a file within the table's folder, for messages.
    pub fn relative<'a>(&self, path: &'a Path) -> &'a str {
        let path = path.as_ref();
        let inside = path.strip_prefix(self.base.as_ref());
        inside.unwrap_or(path).trim_start_matches('/')
    }

    pub fn data_file(&self, name: &str) -> Path {
        self.base.clone().join("data").join(name)
    }

    /// Where the object is on the local disk, if it is.
    pub fn on_disk(&self, path: &Path) -> Option<PathBuf> {
        let local = self.objects.has_direct_local_paths();
        local.then(|| lance_io::local::to_local_path(path).into())
    }

    /// The size of the object, if it exists.
    pub async fn size(&self, path: &Path) -> Result<Option<u64>> {
        match self.objects.inner.head(path).await {
            Ok(meta) => Ok(Some(meta.size)),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(self.error(format_args!("find {}", self.relative(path)), error)),
        }
    }

    /// Writes a file that no version refers to yet, durably. `litter` takes charge of it.
    pub async fn put(&self, path: &Path, content: Vec<Bytes>, litter: &Litter) -> Result<()> {
        litter.add(path.clone());
        let written = match self.on_disk(path) {
            Some(file) => {
                // The litter must outlive a write that goes on after a cancellation.
                let litter = litter.clone();
                runtime::run_blocking(move || {
                    let written = disk::write(&file, &content);
                    drop(litter);
                    written.map_err(disk::error)
                })
                .await
            }
            None => self.upload(path, content).await.map_err(Error::from),
        };
        written.map_err(|error| self.error(format_args!("write {}", self.relative(path)), error))
    }

    async fn upload(&self, path: &Path, content: Vec<Bytes>) -> lance::Result<()> {
        let mut writer = self.objects.create(path).await?;
        for piece in content {
            writer.write_all(&piece).await?;
        }
        lance_io::traits::Writer::shutdown(&mut writer).await?;
        Ok(())
    }

    /// Makes the file appear whole and durably, unless it exists. Returns whether it was made.
    pub async fn put_new(&self, path: &Path, content: Bytes) -> Result<bool> {
        let made = match self.on_disk(path) {
            Some(file) => {
                runtime::run_blocking(move || disk::publish(&file, content).map_err(disk::error))
                    .await
            }
            None => {
                let objects = &self.objects.inner;
                match (objects.put_opts(path, content.into(), PutMode::Create.into())).await {
                    Ok(_) => Ok(true),
                    Err(
                        object_store::Error::AlreadyExists { .. }
                        | object_store::Error::Precondition { .. },
                    ) => Ok(false),
                    Err(error) => Err(error.into()),
                }
            }
        };
        made.map_err(|error| self.error(format_args!("write {}", self.relative(path)), error))
    }
}

/// Every way into Lance needs these, or its client looks for credentials on its own.
pub(crate) fn params(location: &Location) -> ObjectStoreParams {
    let options = location.storage_options().clone();
    ObjectStoreParams {
        storage_options_accessor: (!options.is_empty())
            .then(|| Arc::new(StorageOptionsAccessor::with_static_options(options))),
        ..Default::default()
    }
}
