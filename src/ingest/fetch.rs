//! The bytes of a file, from a disk or an object store.

use std::collections::HashMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::Arc;

use futures::{StreamExt, stream};
use hdf5_reader::{BlockCacheStorage, BytesStorage, FileStorage, RangeRequestStorage};
use object_store::ObjectStoreExt;
use object_store::path::Path;
use serde::{Deserialize, Serialize};

use super::source::{Source, is_uri};
use super::unpack::Archives;
use crate::netcdf::{Bytes, row_limit};
use crate::table::store::Store;
use crate::table::{Location, Session};
use crate::{Error, Result};

/// A file up to this size is read with one call.
const WHOLE_BYTES: u64 = 16 << 20;
/// A larger object is read in blocks, of which some are kept.
const BLOCK_BYTES: u64 = 4 << 20;
const KEPT_BYTES: u64 = 128 << 20;
/// For each task, or for one listing.
pub(super) const REQUESTS_AT_ONCE: usize = 16;

/// The way to the files of a run.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Files {
    /// The storage options for each scheme, or under "" for all.
    options: HashMap<String, HashMap<String, String>>,
    #[serde(skip, default = "global_session")]
    pub session: Session,
    #[serde(skip)]
    pub archives: Archives,
}

fn global_session() -> Session {
    Session::global().clone()
}

/// The `scheme://bucket` of a URI, and the rest.
pub(super) fn split_uri(uri: &str) -> (&str, &str) {
    let start = uri.find("://").map_or(0, |at| at + 3);
    let end = uri[start..].find('/').map_or(uri.len(), |at| start + at);
    (&uri[..end], uri[end..].trim_matches('/'))
}

/// A store's error without credentials.
pub(super) fn store_error(store: &Store, doing: &str, error: object_store::Error) -> Error {
    let error = Error::from(error).map_message(|text| store.location.redact(text));
    error.about(format_args!("cannot {doing}"))
}

fn disk_error(error: impl std::fmt::Display) -> Error {
    Error::Storage(format!("cannot read the file: {error}"))
}

fn on_disk(path: String) -> Result<Source> {
    let state = fs::metadata(&path).and_then(|it| Source::on_disk(path, &it));
    state.map_err(disk_error)
}

impl Files {
    pub fn new(source_options: &HashMap<String, String>, table: &Location) -> Self {
        let options = match table.uri().split_once("://") {
            Some((scheme, _)) if source_options.is_empty() => (scheme, table.storage_options()),
            _ => ("", source_options),
        };
        Self {
            options: HashMap::from([(options.0.into(), options.1.clone())]),
            session: table.session().clone(),
            archives: Archives::default(),
        }
    }

    /// The store at the root of `uri`, and the path in it.
    pub async fn connect(&self, uri: &str) -> Result<(Store, Path)> {
        let (root, rest) = split_uri(uri);
        let scheme = root.split_once("://").map_or("", |(scheme, _)| scheme);
        let options = self.options.get(scheme).or(self.options.get(""));
        let location = Location::new(root).with_session(&self.session);
        let location = location.with_storage_options(options.cloned().unwrap_or_default());
        let path = Path::parse(rest).map_err(|error| Error::InvalidOption(error.to_string()))?;
        Ok((Store::connect(&location).await?, path))
    }

    async fn download(&self, uri: &str, range: Option<Range<u64>>) -> Result<bytes::Bytes> {
        let (store, path) = self.connect(uri).await?;
        let bytes = store.download(&path, range).await;
        bytes.map_err(|error| store_error(&store, "read the file", error))
    }

    fn download_blocking(&self, uri: &str, range: Range<u64>) -> Result<bytes::Bytes> {
        let (files, uri) = (self.clone(), uri.to_owned());
        let work = async move { files.download(&uri, Some(range)).await };
        self.session.runtime().block_on(work)
    }

    /// The bytes of each source that is a small object.
    pub async fn prefetch(&self, sources: Vec<Source>) -> Vec<Option<Result<Bytes>>> {
        let fetch = |source: Source| async move {
            if !is_uri(&source.path) || source.size > WHOLE_BYTES || source.member.is_some() {
                return None;
            }
            let bytes = self.download(&source.path, None).await;
            Some(bytes.map(|bytes| Arc::new(BytesStorage::from_owner(bytes)) as Bytes))
        };
        let fetches = stream::iter(sources).map(fetch);
        fetches.buffered(REQUESTS_AT_ONCE).collect().await
    }

    /// Opens a file that was not prefetched. Of one that is read `whole`, no block is read twice.
    pub fn open(&self, source: &Source, whole: bool) -> Result<Bytes> {
        if !is_uri(&source.path) {
            return Ok(match source.size {
                ..=WHOLE_BYTES => Arc::new(BytesStorage::new(
                    fs::read(&source.path).map_err(disk_error)?,
                )),
                _ => Arc::new(FileStorage::open(&source.path).map_err(disk_error)?),
            });
        }
        let (files, uri) = (self.clone(), source.path.clone());
        let ranges = RangeRequestStorage::new(source.size, move |start, length| {
            let bytes = files.download_blocking(&uri, start..start + length as u64);
            Ok(bytes.map_err(io::Error::other)?.into())
        });
        let kept = if whole {
            source.size.min(row_limit())
        } else {
            KEPT_BYTES
        };
        let (block, blocks) = (BLOCK_BYTES as usize, kept.div_ceil(BLOCK_BYTES) as usize);
        Ok(Arc::new(BlockCacheStorage::new(
            Arc::new(ranges),
            block,
            blocks,
        )))
    }

    /// The present state of an object, unless it is gone.
    pub async fn object(&self, uri: &str) -> Result<Option<Source>> {
        let (store, path) = self.connect(uri).await?;
        match store.objects.inner.head(&path).await {
            Ok(object) => Ok(Some(Source::of_object(split_uri(uri).0, &object))),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(store_error(&store, "find the file", error)),
        }
    }

    /// The present state of a file, unless it is an object that is gone.
    pub async fn state(&self, path: String) -> Result<Option<Source>> {
        match is_uri(&path) {
            true => self.object(&path).await,
            false => on_disk(path).map(Some),
        }
    }

    /// The CRC-32 of a file's bytes.
    pub async fn checksum(&self, source: &Source) -> Result<u32> {
        if !is_uri(&source.path) {
            let mut file = fs::File::open(&source.path).map_err(disk_error)?;
            let mut sink = flate2::CrcWriter::new(io::sink());
            io::copy(&mut file, &mut sink).map_err(disk_error)?;
            return Ok(sink.crc().sum());
        }
        let mut hasher = crc32fast::Hasher::new();
        for start in (0..source.size).step_by(WHOLE_BYTES as usize) {
            let range = start..source.size.min(start + WHOLE_BYTES);
            hasher.update(&self.download(&source.path, Some(range)).await?);
        }
        Ok(hasher.finalize())
    }

    pub fn has_changed(&self, source: &Source) -> Result<bool> {
        let path = source.path.clone();
        let now = if is_uri(&path) {
            let files = self.clone();
            let work = async move { files.object(&path).await };
            self.session.runtime().block_on(work)?
        } else {
            Some(on_disk(path)?)
        };
        Ok(!now.is_some_and(|now| now.is_same_file(source)))
    }

    /// Whether a file surely does not exist. One that cannot be examined may still be there.
    pub async fn is_gone(&self, path: &str) -> bool {
        if is_uri(path) {
            return matches!(self.object(path).await, Ok(None));
        }
        let error = fs::metadata(path).err().map(|error| error.kind());
        matches!(error, Some(ErrorKind::NotFound | ErrorKind::NotADirectory))
    }
}
