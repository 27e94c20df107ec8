//! One version of a table, as its manifest describes it. The session caches these.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use arrow::buffer::BooleanBuffer;
use lance_table::feature_flags::ensure_can_read_manifest;
use lance_table::format::{Fragment, Manifest};
use lance_table::io::commit::ManifestLocation;
use tokio::sync::OnceCell;

use super::schema::{DimensionLists, Marks, TableSchema};
use super::session::CacheKey;
use super::store::{ManifestFile, Store, manifest};
use crate::nd::convert::Position;
use crate::nd::links::Link;
use crate::nd::row::Attributes;
use crate::{Error, Result};

/// About how many times larger than its file a snapshot is in memory.
const DECODED_SIZE: usize = 9;

/// The size of one fragment: a run of consecutive datasets that share their data files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct FragmentInfo {
    /// Lance's id of the fragment. Ids rise in table order.
    pub id: u64,
    /// The rows in its files, deleted ones included.
    pub rows: u64,
    /// The rows that are marked as deleted.
    pub deleted: u64,
    /// The size of its data files.
    pub bytes: u64,
}

pub(super) struct Snapshot {
    pub file: ManifestFile,
    pub table_schema: TableSchema,
    pub fragments: Vec<FragmentInfo>,
    pub live_rows: Vec<OnceCell<BooleanBuffer>>,
    pub dimension_lists: OnceCell<Arc<DimensionLists>>,
    pub links: OnceCell<Arc<[Link]>>,
    /// By variable: the attributes on which its datasets agree.
    pub shared_attrs: Mutex<HashMap<String, Attributes>>,
    /// By fragment: where each row that is a chunk lies in its file.
    pub chunk_positions: Vec<OnceCell<HashMap<u64, Position>>>,
}

impl Snapshot {
    pub fn manifest(&self) -> &Manifest {
        &self.file.manifest
    }

    /// The latest version, if there is a table.
    pub async fn latest(store: &Store) -> Result<Option<Arc<Self>>> {
        // A clean-up can remove it between the listing and the read.
        for _ in 0..100 {
            let Some(location) = manifest::find_latest(store).await? else {
                return Ok(None);
            };
            if let Some(snapshot) = Self::load(store, location).await? {
                return Ok(Some(snapshot));
            }
        }
        Err(Error::Storage(format!(
            "table '{}': its latest version is listed, but cannot be found",
            store.location
        )))
    }

    /// One version, if it exists.
    pub async fn at(store: &Store, version: u64) -> Result<Option<Arc<Self>>> {
        Self::load(store, manifest::find(store, version).await?).await
    }

    async fn load(store: &Store, file: ManifestLocation) -> Result<Option<Arc<Self>>> {
        let cache = &store.session().caches().manifests;
        if let Some(snapshot) = cache_key(store, &file).and_then(|key| cache.get(&key)) {
            return Ok(Some(snapshot));
        }
        let file = ManifestFile::read(store, file).await?;
        file.map(|file| Self::cached(store, file)).transpose()
    }

    /// Saves fetching a manifest that we have just put, and that the store has given `e_tag`.
    pub fn remember(store: &Store, file: &ManifestFile, e_tag: String) {
        let location = ManifestLocation {
            e_tag: Some(e_tag),
            ..file.location.clone()
        };
        // Whoever loads it meets the same error.
        let _ = ManifestFile::parse(store, location, file.content.clone())
            .and_then(|file| Self::cached(store, file));
    }

    fn cached(store: &Store, file: ManifestFile) -> Result<Arc<Self>> {
        let snapshot = Arc::new(Self::new(store, file)?);
        if let Some(key) = cache_key(store, &snapshot.file.location) {
            let bytes = snapshot.file.content.len() * DECODED_SIZE;
            (store.session().caches().manifests).insert(key, snapshot.clone(), bytes);
        }
        Ok(snapshot)
    }

    pub fn new(store: &Store, mut file: ManifestFile) -> Result<Self> {
        if !file.has_checksum() {
            let columns = file.manifest.schema.fields.iter_mut();
            columns.for_each(Marks::forget_numerals);
        }
        let manifest = &file.manifest;
        let checked = || {
            ensure_can_read_manifest(manifest)?;
            let table_schema = TableSchema::new(manifest.schema.clone())?;
            let fragments = manifest.fragments.iter().map(fragment_info);
            Ok((table_schema, fragments.collect::<Result<Vec<_>>>()?))
        };
        let (table_schema, fragments) = checked().map_err(|error: Error| {
            Error::InvalidTable(format!(
                "'{}' is not a lance-nd table that can be opened: {error} (in {})",
                store.location,
                store.relative(&file.location.path)
            ))
        })?;
        Ok(Self {
            live_rows: fragments.iter().map(|_| OnceCell::new()).collect(),
            dimension_lists: OnceCell::new(),
            links: OnceCell::new(),
            shared_attrs: Mutex::default(),
            chunk_positions: fragments.iter().map(|_| OnceCell::new()).collect(),
            file,
            table_schema,
            fragments,
        })
    }
}

/// The entity tag is needed, as a table can be removed and made anew.
fn cache_key(store: &Store, file: &ManifestLocation) -> Option<CacheKey> {
    Some(store.cache_key(file.e_tag.as_ref()?, file.version, true))
}

fn fragment_info(fragment: &Fragment) -> Result<FragmentInfo> {
    let refuse = |what| Error::InvalidTable(format!("fragment {} {what}", fragment.id));
    if !fragment.overlays.is_empty() || fragment.files.iter().any(|file| file.base_id.is_some()) {
        return Err(refuse("has overlays, or files outside the table's folder"));
    }
    let mut files = fragment.files.iter();
    if files.any(|file| (file.file_major_version, file.file_minor_version) < (2, 1)) {
        return Err(refuse(
            "has a data file older than Lance's file version 2.1",
        ));
    }
    let deleted = (fragment.deletion_file.as_ref()).map_or(Some(0), |file| file.num_deleted_rows);
    let counts = fragment.physical_rows.zip(deleted);
    let (rows, deleted) = counts
        .filter(|(rows, deleted)| deleted <= rows)
        .ok_or_else(|| refuse("has no valid row count"))?;
    let sizes = fragment.files.iter().map(|file| file.file_size_bytes.get());
    Ok(FragmentInfo {
        id: fragment.id,
        rows: rows as u64,
        deleted: deleted as u64,
        bytes: sizes.flatten().map(u64::from).sum(),
    })
}
