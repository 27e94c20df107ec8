//! One version of a table.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, LazyLock};

use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{FieldRef, SchemaRef};
use lance_table::feature_flags::ensure_can_read_manifest;
use lance_table::format::{Fragment, Manifest};
use lance_table::io::commit::ManifestLocation;
use moka::sync::Cache;
use tokio::sync::OnceCell;

use super::dims::DimensionLists;
use super::layout::{Layout, leaf_ids};
use super::manifest::{self, ManifestFile};
use super::store::Store;
use super::{Location, names};
use crate::{Error, Result};

/// A table at one version. Clones are cheap, and commits by others are not seen.
#[derive(Clone)]
pub struct Table {
    location: Location,
    is_checkout: bool,
    /// See [`Self::thorough`].
    pub(super) is_thorough: bool,
    pub(super) snapshot: Arc<Snapshot>,
}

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
    pub store: Store,
    pub file: ManifestFile,
    pub layout: Layout,
    pub fragments: Vec<FragmentInfo>,
    pub live_rows: Vec<OnceCell<BooleanBuffer>>,
    pub dimension_lists: OnceCell<Arc<DimensionLists>>,
}

/// Keyed by connection, version and entity tag: a table can be removed and made anew.
static SNAPSHOTS: LazyLock<Cache<(u64, u64, String), Arc<Snapshot>>> = LazyLock::new(|| {
    let bytes = |_: &_, snapshot: &Arc<Snapshot>| {
        u32::try_from(snapshot.file.content.len() * 9).unwrap_or(u32::MAX)
    };
    let cache = Cache::builder().eviction_policy(moka::policy::EvictionPolicy::lru());
    cache.weigher(bytes).max_capacity(256 << 20).build()
});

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
        let key = (file.e_tag.clone()).map(|tag| (store.id, file.version, tag));
        if let Some(snapshot) = key.as_ref().and_then(|key| SNAPSHOTS.get(key)) {
            return Ok(Some(snapshot));
        }
        let Some(file) = ManifestFile::read(store, file).await? else {
            return Ok(None);
        };
        let snapshot = Arc::new(Self::new(store, file)?);
        if let Some(key) = key {
            SNAPSHOTS.insert(key, snapshot.clone());
        }
        Ok(Some(snapshot))
    }

    pub fn new(store: &Store, file: ManifestFile) -> Result<Self> {
        let manifest = &file.manifest;
        let checked = || {
            ensure_can_read_manifest(manifest)?;
            let layout = Layout::new(manifest.schema.clone())?;
            let fragments = manifest.fragments.iter().map(fragment_info);
            Ok((layout, fragments.collect::<Result<Vec<_>>>()?))
        };
        let (layout, fragments) = checked().map_err(|error: Error| {
            Error::InvalidTable(format!(
                "'{}' is not a lance-nd table that can be opened: {error} (in {})",
                store.location,
                store.relative(&file.location.path)
            ))
        })?;
        Ok(Self {
            store: store.clone(),
            live_rows: fragments.iter().map(|_| OnceCell::new()).collect(),
            dimension_lists: OnceCell::new(),
            file,
            layout,
            fragments,
        })
    }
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

impl Table {
    /// Opens the latest version.
    pub async fn open(location: impl Into<Location>) -> Result<Self> {
        let location = location.into();
        let store = Store::connect(&location).await?;
        Self::latest_in(&store, &location).await
    }

    /// The latest version of this table, which may be newer than this one.
    pub async fn latest(&self) -> Result<Self> {
        Self::latest_in(self.store(), &self.location).await
    }

    pub(super) async fn latest_in(store: &Store, location: &Location) -> Result<Self> {
        match Snapshot::latest(store).await? {
            Some(snapshot) => Ok(Self::new(location, snapshot, false)),
            None => Err(Self::not_found(location)),
        }
    }

    pub(super) fn not_found(location: &Location) -> Error {
        Error::TableNotFound(format!("no table exists at '{location}'"))
    }

    pub(super) fn new(location: &Location, snapshot: Arc<Snapshot>, is_checkout: bool) -> Self {
        Self {
            location: location.clone(),
            is_checkout,
            is_thorough: false,
            snapshot,
        }
    }

    /// The same version, for a reader that hands values on. A data file that has only a checksum
    /// of the whole is read whole, and checked, before any part of it is used.
    #[doc(hidden)]
    pub fn thorough(&self) -> Self {
        Self {
            is_thorough: true,
            ..self.clone()
        }
    }

    /// Where the table is, as it was given.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// Where the table is, whatever the working directory has become.
    pub(crate) fn absolute_location(&self) -> &Location {
        &self.store().location
    }

    /// The number of this version. The first is 1.
    pub fn version(&self) -> u64 {
        self.snapshot.manifest().version
    }

    /// Whether this version was chosen by number or time, which makes it read-only.
    pub fn is_checkout(&self) -> bool {
        self.is_checkout
    }

    /// Whether the table stores the minimum and maximum of each variable in each dataset.
    pub fn has_stats(&self) -> bool {
        self.layout().settings.stats
    }

    /// Whether some dataset was written with a key.
    pub(crate) fn has_keys(&self) -> bool {
        self.layout().position(names::KEY).is_some()
    }

    /// The number of datasets.
    pub fn count_rows(&self) -> u64 {
        let fragments = self.fragments().iter();
        fragments.map(|info| info.rows - info.deleted).sum()
    }

    /// The names of the variables, coordinates included, in order of first appearance.
    pub fn variables(&self) -> Vec<String> {
        self.variables_at(0..self.layout().schema.fields().len())
    }

    /// The number of fragments.
    pub fn num_fragments(&self) -> usize {
        self.fragments().len()
    }

    /// The fragments, in table order.
    pub fn fragments(&self) -> &[FragmentInfo] {
        &self.snapshot.fragments
    }

    /// Every stored column under its real name, hidden ones included.
    #[doc(hidden)]
    pub fn schema(&self) -> SchemaRef {
        self.layout().schema.clone()
    }

    /// A column of [`Self::schema`], found without a search.
    pub(crate) fn field(&self, column: &str) -> Option<&FieldRef> {
        self.layout().field(column)
    }

    /// The variables that the files of a fragment hold.
    pub(crate) fn fragment_variables(&self, index: usize) -> Vec<String> {
        self.variables_at(self.fragment_columns(index))
    }

    /// Whether the files of a fragment hold any part of `column`.
    pub(crate) fn fragment_has(&self, index: usize, column: &str) -> bool {
        let ids = self.layout().stored_field(column).map(leaf_ids);
        let files = &self.fragment(index).files;
        (ids.iter().flatten()).any(|id| files.iter().any(|file| file.fields.contains(id)))
    }

    /// The positions in the schema of the columns that the files of a fragment hold.
    pub(crate) fn fragment_columns(&self, index: usize) -> BTreeSet<usize> {
        let files = self.fragment(index).files.iter();
        let ids = files.flat_map(|file| file.fields.iter());
        ids.filter_map(|&id| self.layout().owner(id)).collect()
    }

    fn variables_at(&self, positions: impl IntoIterator<Item = usize>) -> Vec<String> {
        let schema = &self.layout().schema;
        let columns = positions.into_iter().map(|at| schema.field(at).name());
        columns
            .filter(|name| names::is_variable(name))
            .cloned()
            .collect()
    }

    /// This version, read again from storage.
    pub(super) async fn uncached(&self) -> Result<Self> {
        let (store, location) = (self.store(), &self.snapshot.file.location);
        let file = ManifestFile::read(store, location.clone()).await?;
        let file = file.ok_or_else(|| store.missing(&location.path))?;
        let snapshot = Arc::new(Snapshot::new(store, file)?);
        Ok(Self::new(&self.location, snapshot, self.is_checkout))
    }

    /// Whether a later version exists.
    pub(super) async fn is_outdated(&self) -> Result<bool> {
        Ok(self.latest().await?.version() > self.version())
    }

    pub(super) fn next_fragment_id(&self) -> u64 {
        self.snapshot
            .manifest()
            .max_fragment_id()
            .map_or(0, |id| id + 1)
    }

    pub(super) fn fragment(&self, index: usize) -> &Fragment {
        &self.snapshot.manifest().fragments[index]
    }

    pub(super) fn layout(&self) -> &Layout {
        &self.snapshot.layout
    }

    pub(super) fn store(&self) -> &Store {
        &self.snapshot.store
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        match self.is_checkout {
            false => Ok(()),
            true => Err(Error::InvalidArgument(format!(
                "version {} of table '{}' is checked out, and so read-only: open the table to \
                 change it",
                self.version(),
                self.location
            ))),
        }
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let uri = self.location.to_string();
        write!(f, "Table({uri:?}, version {})", self.version())
    }
}
