//! [`Table`], which callers hold: a snapshot, and the way to its files.
//!
//! The folders above this file add the methods that read and change it.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use lance_table::format::{DataFile, Fragment};

use super::schema::{TableSchema, leaf_ids, names};
use super::session::Runtime;
use super::snapshot::{FragmentInfo, Snapshot};
use super::store::{Location, ManifestFile, Store};
use crate::error::{a_few, did_you_mean, literal, nearest};
use crate::nd::{ATTRS, GLOBAL_ATTRS, value_type};
use crate::{Error, Result};

/// A table at one version. Clones are cheap, and commits by others are not seen.
#[derive(Clone)]
pub struct Table {
    location: Location,
    store: Store,
    is_checkout: bool,
    /// See [`Self::thorough`].
    pub(super) is_thorough: bool,
    pub(super) snapshot: Arc<Snapshot>,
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
            Some(snapshot) => Ok(Self::new(store, location, snapshot, false)),
            None => Err(Self::not_found(location)),
        }
    }

    pub(super) fn not_found(location: &Location) -> Error {
        Error::TableNotFound(format!("no table exists at '{location}'"))
    }

    pub(super) fn new(
        store: &Store,
        location: &Location,
        snapshot: Arc<Snapshot>,
        is_checkout: bool,
    ) -> Self {
        Self {
            location: location.clone(),
            store: store.clone(),
            is_checkout,
            is_thorough: false,
            snapshot,
        }
    }

    /// The same version, for a reader that hands values on. A data file that has only a checksum
    /// of the whole is read whole, and checked, before any part of it is used.
    pub(crate) fn thorough(&self) -> Self {
        Self {
            is_thorough: true,
            ..self.clone()
        }
    }

    /// The same version, read-only.
    pub(crate) fn pinned(&self) -> Self {
        Self {
            is_checkout: true,
            ..self.clone()
        }
    }

    /// When this version was made, in nanoseconds. It tells two tables at one URI apart.
    pub(crate) fn committed_at(&self) -> u128 {
        self.snapshot.manifest().timestamp_nanos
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
        self.table_schema().settings.stats
    }

    /// Whether some dataset was written with a key.
    pub(crate) fn has_keys(&self) -> bool {
        self.table_schema().position(names::KEY).is_some()
    }

    /// The number of datasets.
    pub fn count_rows(&self) -> u64 {
        let fragments = self.fragments().iter();
        fragments.map(|info| info.rows - info.deleted).sum()
    }

    /// The names of the variables, coordinates included, in order of first appearance.
    pub fn variables(&self) -> Vec<String> {
        self.variables_at(0..self.table_schema().arrow.fields().len())
    }

    /// The number of fragments.
    pub fn num_fragments(&self) -> usize {
        self.fragments().len()
    }

    /// The fragments, in table order.
    pub fn fragments(&self) -> &[FragmentInfo] {
        &self.snapshot.fragments
    }

    /// Every stored column under its real name: the variables, the global attributes, and the
    /// [hidden](names::is_hidden) ones.
    pub fn schema(&self) -> SchemaRef {
        self.table_schema().arrow.clone()
    }

    /// A column of [`Self::schema`], found without a search.
    pub(crate) fn field(&self, column: &str) -> Option<&FieldRef> {
        self.table_schema().field(column)
    }

    /// A variable as a plain column of its elements.
    pub(crate) fn elements_field(&self, variable: &str) -> Option<Field> {
        let plain = match value_type(self.field(variable)?.data_type())? {
            DataType::Dictionary(_, entry) => entry,
            other => other,
        };
        Some(Field::new(variable, plain.clone(), true))
    }

    /// The variables that the files of a fragment hold.
    pub(crate) fn fragment_variables(&self, index: usize) -> Vec<String> {
        self.variables_at(self.fragment_columns(index))
    }

    /// Whether the files of a fragment hold any part of `column`.
    pub(crate) fn fragment_has(&self, index: usize, column: &str) -> bool {
        let ids = self.table_schema().stored_field(column).map(leaf_ids);
        let files = &self.fragment(index).files;
        (ids.iter().flatten()).any(|id| files.iter().any(|file| file.fields.contains(id)))
    }

    /// The keys of the attributes in `column` that the files of a fragment hold.
    pub(super) fn held_attrs(&self, index: usize, column: &str) -> Vec<String> {
        let attrs = match self.table_schema().stored_field(column) {
            Some(variable) if column != GLOBAL_ATTRS => variable.child(ATTRS),
            global => global,
        };
        let files = &self.fragment(index).files;
        let is_held = |id: &i32| files.iter().any(|file| file.fields.contains(id));
        let attrs = attrs.into_iter().flat_map(|it| &it.children);
        let held = attrs.filter(|it| leaf_ids(it).iter().all(is_held));
        held.map(|it| it.name.clone()).collect()
    }

    /// The error for a name that is none of its variables.
    pub(crate) fn no_such_variable(&self, name: &str) -> Error {
        let variables = self.variables();
        let advice = match nearest(name, variables.iter().map(String::as_str)) {
            Some(meant) => did_you_mean(name, meant, &literal(meant)),
            None if variables.is_empty() => "it has none".into(),
            None => format!("it has {}", a_few(variables.iter().map(|it| literal(it)))),
        };
        let location = self.location();
        Error::InvalidArgument(format!(
            "'{name}' is not a variable of {location}; {advice}"
        ))
    }

    /// The positions in the schema of the columns that the files of a fragment hold.
    pub(crate) fn fragment_columns(&self, index: usize) -> BTreeSet<usize> {
        let files = self.fragment(index).files.iter();
        let ids = files.flat_map(|file| file.fields.iter());
        ids.filter_map(|&id| self.table_schema().owner(id))
            .collect()
    }

    /// The columns that a fragment holds, without those derived from others.
    pub(super) fn content_schema(&self, index: usize) -> SchemaRef {
        let fields = self.table_schema().arrow.fields();
        let held = self
            .fragment_columns(index)
            .into_iter()
            .map(|at| fields[at].clone());
        let content = held.filter(|field| names::is_content(field.name()));
        Arc::new(Schema::new(content.collect::<Vec<_>>()))
    }

    /// The file of a fragment that holds the leaf under `child` of `column`, and its place there.
    pub(super) fn leaf_of(
        &self,
        fragment: usize,
        column: &str,
        child: &str,
    ) -> Option<(&DataFile, u32)> {
        let id = leaf_ids(self.table_schema().stored_field(column)?.child(child)?)[0];
        self.fragment(fragment).files.iter().find_map(|file| {
            let at = file.fields.iter().position(|&held| held == id)?;
            Some((file, u32::try_from(*file.column_indices.get(at)?).ok()?))
        })
    }

    fn variables_at(&self, positions: impl IntoIterator<Item = usize>) -> Vec<String> {
        let schema = &self.table_schema().arrow;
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
        Ok(Self::new(store, &self.location, snapshot, self.is_checkout))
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

    pub(super) fn table_schema(&self) -> &TableSchema {
        &self.snapshot.table_schema
    }

    pub(super) fn store(&self) -> &Store {
        &self.store
    }

    /// The runtime of its session.
    pub(crate) fn runtime(&self) -> Runtime {
        self.store.runtime()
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
