//! Reads, writes and lists the files of one table, with errors that name them.

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use backon::{ConstantBuilder, Retryable};
use bytes::Bytes;
use futures::future::ready;
use futures::{StreamExt, TryStreamExt, stream};
use lance_io::object_store::ObjectStore;
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta, ObjectStoreExt, PutMode};

use super::disk;
use super::location::Location;
use crate::table::session::{CacheKey, Connection, FileHandle, IoOptions, Runtime, Session};
use crate::{Error, Result, StorageCause};

/// Stores that can refuse to replace an object, which every commit relies on.
pub(crate) const SCHEMES: [&str; 5] = ["file", "s3", "gs", "az", "abfss"];

/// A connection to a table's folder. Clones share it.
#[derive(Clone)]
pub(crate) struct Store {
    /// That of the connection.
    id: u64,
    /// Absolute.
    pub location: Arc<Location>,
    pub objects: Arc<ObjectStore>,
    pub base: Path,
    pub io: IoOptions,
}

/// An object that was made.
pub(crate) struct Created {
    pub e_tag: Option<String>,
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.location.fmt(f)
    }
}

impl Store {
    pub async fn connect(location: &Location) -> Result<Self> {
        location.session().runtime().handle()?;
        let location = location.absolute()?;
        let (connections, uri) = (location.session().connections(), location.uri());
        let connection = match (connections.registered(uri), uri.split_once("://")) {
            (Some(connection), _) => connection,
            (None, Some((scheme, _))) if !SCHEMES.contains(&scheme) => {
                return Err(Error::InvalidArgument(format!(
                    "'{location}': a table lives at a path, or at a URI with a scheme of {SCHEMES:?}"
                )));
            }
            (None, _) => connections.open(uri, location.storage_options()).await,
        };
        let Connection {
            id,
            objects,
            base,
            io,
        } = connection.map_err(|error| {
            let error = error.map_message(|text| location.redact(text));
            error.about(format_args!("cannot reach '{location}'"))
        })?;
        Ok(Self {
            id,
            location: Arc::new(location),
            objects,
            base,
            io,
        })
    }

    pub fn session(&self) -> &Session {
        self.location.session()
    }

    pub fn runtime(&self) -> Runtime {
        self.session().runtime()
    }

    /// The key for what is made from a file of this table: see [`CacheKey`].
    pub fn cache_key(&self, name: impl Into<String>, number: u64, is_checked: bool) -> CacheKey {
        CacheKey {
            connection: self.id,
            name: name.into(),
            number,
            is_checked,
        }
    }

    /// The handle that all readers of a data file share.
    pub fn file_handle(&self, path: &Path) -> Arc<FileHandle> {
        self.session().open_files().handle(self.id, path)
    }

    /// A storage client's error as users may see it.
    pub fn error(&self, doing: impl fmt::Display, error: impl Into<Error>) -> Error {
        let error = error.into().map_message(|text| self.location.redact(text));
        error.about(format_args!("table '{}': cannot {doing}", self.location))
    }

    /// The error for a file whose bytes are not what was written.
    pub fn damaged(&self, path: &Path, cause: impl fmt::Display) -> Error {
        Error::Damaged(format!(
            "table '{}': the file {} is damaged ({}). Restore the file from a backup, or restore \
             a version that does not use it",
            self.location,
            self.relative(path),
            self.location.redact(&cause.to_string())
        ))
    }

    /// The error for a file that a version uses, and that does not exist.
    pub fn missing(&self, path: &Path) -> Error {
        let message = format!(
            "table '{}': the file {} is missing. If a clean-up removed this version, open the \
             table again. Otherwise restore the file from a backup, or restore a version that \
             does not use it",
            self.location,
            self.relative(path),
        );
        Error::Damaged(message).caused_by(StorageCause::NotFound)
    }

    /// The error for a file that ends before its recorded `size`.
    pub fn cut_off(&self, path: &Path, size: u64) -> Error {
        self.damaged(path, format_args!("it should have {size} bytes"))
    }

    /// The error for a failed read of a file that a version uses.
    pub fn unreadable(&self, path: &Path, error: Error) -> Error {
        match error.storage_cause() {
            Some(StorageCause::NotFound) => self.missing(path),
            _ => self.error(format_args!("read {}", self.relative(path)), error),
        }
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

    /// The opposite of [`Self::relative`].
    pub fn inside(&self, relative: &str) -> Path {
        let relative = Path::parse(relative).unwrap_or_else(|_| relative.into());
        self.base.parts().chain(relative.parts()).collect()
    }

    pub fn versions_folder(&self) -> Path {
        self.inside("_versions")
    }

    /// Whether the table is in an object store.
    pub fn is_remote(&self) -> bool {
        !self.objects.has_direct_local_paths()
    }

    /// Where the object is on the local disk, if it is.
    pub fn on_disk(&self, path: &Path) -> Option<PathBuf> {
        (!self.is_remote()).then(|| lance_io::local::to_local_path(path).into())
    }

    /// The reply to a request about `path`, or `None` if that does not exist.
    fn if_found<T>(
        &self,
        verb: &str,
        path: &Path,
        reply: object_store::Result<T>,
    ) -> Result<Option<T>> {
        match reply {
            Ok(found) => Ok(Some(found)),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(self.error(format_args!("{verb} {}", self.relative(path)), error)),
        }
    }

    /// What the store knows of the object, if it exists.
    pub async fn find(&self, path: &Path) -> Result<Option<ObjectMeta>> {
        self.if_found("find", path, self.objects.inner.head(path).await)
    }

    /// The size of the object, if it exists.
    pub async fn size(&self, path: &Path) -> Result<Option<u64>> {
        Ok(self.find(path).await?.map(|meta| meta.size))
    }

    /// Fails unless all of `paths` exist.
    pub async fn check_present(&self, paths: impl IntoIterator<Item = Path>) -> Result<()> {
        let check = |path| async move {
            let found = self.find(&path).await?;
            found.map(drop).ok_or_else(|| self.missing(&path))
        };
        let paths = stream::iter(Vec::from_iter(paths)).map(Ok);
        paths.try_for_each_concurrent(16, check).await
    }

    /// All of a small object, if it exists.
    pub async fn read(&self, path: &Path) -> Result<Option<Bytes>> {
        self.if_found("read", path, self.download(path, None).await)
    }

    /// A range of an object, or all of it. The client repeats a request that is refused, with
    /// pauses, but resumes a reply that breaks off only if that has an entity tag and is not late.
    pub async fn download(
        &self,
        path: &Path,
        range: Option<Range<u64>>,
    ) -> object_store::Result<Bytes> {
        let attempt = || async {
            let options = GetOptions::new().with_range(range.clone());
            match self.objects.inner.get_opts(path, options).await {
                Ok(reply) => reply.bytes().await.map(Ok),
                Err(refusal) => Ok(Err(refusal)),
            }
        };
        let tries = ConstantBuilder::new().with_max_times(self.io.download_retries);
        attempt.retry(tries).sleep(|_| ready(())).await?
    }

    /// All objects in and below `folder`.
    pub async fn list(&self, folder: &Path) -> Result<Vec<ObjectMeta>> {
        let reply = self.objects.inner.list(Some(folder)).try_collect().await;
        reply.map_err(|error| self.error(format_args!("list {}", self.relative(folder)), error))
    }

    /// The names in `folder`. On a disk, [`Self::list`] looks at each file after it has read the
    /// names, and leaves out those that are gone by then, without those that took their place.
    pub async fn names(&self, folder: &Path) -> Result<Vec<String>> {
        let Some(on_disk) = self.on_disk(folder) else {
            let files = self.list(folder).await?;
            let names = files.iter().filter_map(|file| file.location.filename());
            return Ok(names.map(Into::into).collect());
        };
        let names = self
            .runtime()
            .run_blocking(move || disk::names(&on_disk).map_err(Error::from_disk));
        (names.await)
            .map_err(|error| self.error(format_args!("list {}", self.relative(folder)), error))
    }

    /// Removes an object. Returns false if the store says that it did not exist.
    pub async fn remove(&self, path: &Path) -> Result<bool> {
        let reply = self.objects.inner.delete(path).await;
        Ok(self.if_found("remove", path, reply)?.is_some())
    }

    /// Where a store does not list in order, Lance notes the latest version in a file, and takes
    /// the first free number after it for the next. That loses commits once the note is stale.
    /// Writing it anew could itself come late; without it, Lance lists.
    pub async fn remove_version_hint(&self) -> Result<()> {
        if !self.objects.list_is_lexically_ordered {
            let hint = self.versions_folder().join("latest_version_hint.json");
            self.remove(&hint).await?;
        }
        Ok(())
    }

    /// On a disk, makes the changes to a folder's names last.
    pub async fn sync(&self, folder: &Path) -> Result<()> {
        let Some(on_disk) = self.on_disk(folder) else {
            return Ok(());
        };
        let sync = move || disk::sync_folder(&on_disk).map_err(Error::from_disk);
        let synced = self.runtime().run_blocking(sync).await;
        synced.map_err(|error| self.error(format_args!("sync {}", self.relative(folder)), error))
    }

    /// Gives the table's folder a new time, if it is on a disk. By that time xarray tells the Dask
    /// tasks of one opening from those of another. Nothing else depends on it.
    pub fn touch(&self) {
        if let Some(folder) = self.on_disk(&self.base) {
            let _ =
                std::fs::File::open(folder).map(|it| it.set_modified(std::time::SystemTime::now()));
        }
    }

    /// Makes the file appear whole and durably, unless it exists. `None` if it does.
    pub async fn put_new(&self, path: &Path, content: Bytes) -> Result<Option<Created>> {
        let made = match self.on_disk(path) {
            Some(file) => {
                let publish = move || disk::publish(&file, content).map_err(Error::from_disk);
                let made = self.runtime().run_blocking(publish).await;
                made.map(|made| made.then_some(Created { e_tag: None }))
            }
            None => {
                let objects = &self.objects.inner;
                match (objects.put_opts(path, content.into(), PutMode::Create.into())).await {
                    Ok(reply) => Ok(Some(Created { e_tag: reply.e_tag })),
                    Err(
                        object_store::Error::AlreadyExists { .. }
                        | object_store::Error::Precondition { .. },
                    ) => Ok(None),
                    Err(error) => Err(error.into()),
                }
            }
        };
        made.map_err(|error| self.error(format_args!("write {}", self.relative(path)), error))
    }
}
