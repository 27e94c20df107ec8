//! The native side of `lance_nd.Table`.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use lance_nd::table::CompactOptions;
use lance_nd::{Error, Location, Result, Table, internal, nd};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::errors::to_py;
use crate::ffi::import_field;
use crate::nd::{Entry, attr_changes};
use crate::wait::wait;

/// A table snapshot that moves forward when it is changed through this object.
#[pyclass(name = "NativeTable", module = "lance_nd._lance_nd", frozen)]
pub(crate) struct PyTable(Mutex<Table>);

impl From<Table> for PyTable {
    fn from(table: Table) -> Self {
        Self(Mutex::new(table))
    }
}

impl PyTable {
    pub(crate) fn snapshot(&self) -> Table {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    /// Runs a change on a copy of the snapshot, and moves to the version that it gives.
    fn change<T, F>(&self, py: Python<'_>, change: impl FnOnce(Table) -> F) -> PyResult<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<(T, Table)>> + Send + 'static,
    {
        let before = self.snapshot();
        let started_at = before.version();
        let (outcome, changed) = wait(py, change(before))?;
        let mut current = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // Another thread may have moved this object further in the meantime.
        if current.version() == started_at || current.version() < changed.version() {
            *current = changed;
        }
        Ok(outcome)
    }
}

/// A variable's name, value type and distinct dimension lists.
type Variable = (String, String, Vec<Vec<String>>);

#[pymethods]
impl PyTable {
    /// `pinned` is the number of a version, and when it was committed.
    #[new]
    #[pyo3(signature = (uri, storage, pinned=None))]
    fn open(
        py: Python<'_>,
        uri: String,
        storage: HashMap<String, String>,
        pinned: Option<(u64, u128)>,
    ) -> PyResult<Self> {
        let location = Location::new(uri).with_storage_options(storage);
        let Some((version, committed_at)) = pinned else {
            return wait(py, Table::open(location)).map(Self::from);
        };
        let table = wait(py, Table::open_version(location, version))?;
        if internal::identity(&table).1 != committed_at {
            return Err(to_py(Error::TableNotFound(format!(
                "the table that was pickled is gone; the one at '{}' was made since",
                table.location()
            ))));
        }
        Ok(table.into())
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let table = self.snapshot();
        let (location, committed_at) = internal::identity(&table);
        // In one order, so that Dask gives equal tables equal names.
        let storage = BTreeMap::from_iter(location.storage_options());
        let arguments = (location.uri(), storage, (table.version(), committed_at));
        (py.get_type::<Self>(), arguments).into_bound_py_any(py)
    }

    /// The same version, which this object will stay at.
    fn pinned(&self) -> Self {
        internal::pinned(&self.snapshot()).into()
    }

    #[getter]
    fn uri(&self) -> String {
        self.snapshot().location().uri().to_owned()
    }

    /// The URI without any credentials in it.
    #[getter]
    fn display_uri(&self) -> String {
        self.snapshot().location().to_string()
    }

    #[getter]
    fn version(&self) -> u64 {
        self.snapshot().version()
    }

    #[getter]
    fn has_stats(&self) -> bool {
        self.snapshot().has_stats()
    }

    #[getter]
    fn num_fragments(&self) -> usize {
        self.snapshot().num_fragments()
    }

    #[getter]
    fn bytes_on_disk(&self) -> u64 {
        self.snapshot().fragments().iter().map(|f| f.bytes).sum()
    }

    /// The same version, for an export.
    fn thorough(&self) -> Self {
        internal::thorough(&self.snapshot()).into()
    }

    fn count_rows(&self) -> u64 {
        self.snapshot().count_rows()
    }

    fn variables(&self) -> Vec<String> {
        self.snapshot().variables()
    }

    fn describe(&self, py: Python<'_>) -> PyResult<Vec<Variable>> {
        let table = self.snapshot();
        wait(py, async move {
            let dimensions = table.dimension_lists().await?;
            let schema = table.schema();
            let describe = |name: String| {
                let field = schema.field_with_name(&name).ok()?;
                let value_type = nd::value_type(field.data_type())?.to_string();
                let dimensions = dimensions.get(&name).cloned().unwrap_or_default();
                Some((name, value_type, dimensions))
            };
            Ok(table.variables().into_iter().filter_map(describe).collect())
        })
    }

    fn variable_bytes(&self, py: Python<'_>) -> PyResult<HashMap<String, u64>> {
        let table = self.snapshot();
        wait(py, async move { internal::variable_bytes(&table).await })
    }

    fn cautions(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        let table = self.snapshot();
        wait(py, async move { internal::cautions(&table).await })
    }

    fn versions(&self, py: Python<'_>) -> PyResult<Vec<(u64, SystemTime, String, u64)>> {
        let table = self.snapshot();
        let versions = wait(py, async move { table.versions().await })?;
        Ok(versions
            .into_iter()
            .map(|v| (v.version, v.timestamp.into(), v.operation, v.datasets))
            .collect())
    }

    fn checkout(&self, py: Python<'_>, version: i64) -> PyResult<Self> {
        let (table, version) = (self.snapshot(), unsigned("version", version)?);
        wait(py, async move { table.checkout(version).await }).map(Self::from)
    }

    fn checkout_tag(&self, py: Python<'_>, tag: String) -> PyResult<Self> {
        let table = self.snapshot();
        wait(py, async move { table.checkout_tag(&tag).await }).map(Self::from)
    }

    fn tag(&self, py: Python<'_>, tag: String) -> PyResult<()> {
        let table = self.snapshot();
        wait(py, async move { table.tag(&tag).await })
    }

    fn untag(&self, py: Python<'_>, tag: String) -> PyResult<u64> {
        let table = self.snapshot();
        wait(py, async move { table.untag(&tag).await })
    }

    fn tags(&self, py: Python<'_>) -> PyResult<BTreeMap<String, u64>> {
        let table = self.snapshot();
        wait(py, async move { table.tags().await })
    }

    /// The key of each row that has one.
    fn keys(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        let table = self.snapshot();
        let sources = wait(py, async move { table.sources().await })?;
        Ok(sources.into_iter().map(|(key, _)| key).collect())
    }

    /// Without `storage`, the copy gets the storage options of this table.
    fn copy(
        &self,
        py: Python<'_>,
        uri: String,
        storage: Option<HashMap<String, String>>,
        condition: Option<String>,
    ) -> PyResult<Self> {
        let table = self.snapshot();
        let storage = storage.unwrap_or_else(|| table.location().storage_options().clone());
        let target = Location::new(uri).with_storage_options(storage);
        let copy = async move { internal::copy(&table, target, condition.as_deref()).await };
        wait(py, copy).map(Self::from)
    }

    fn set_attrs(
        &self,
        py: Python<'_>,
        variable: Option<String>,
        entries: Vec<Entry<'_>>,
        removed: Vec<String>,
        condition: Option<String>,
    ) -> PyResult<u64> {
        let changes = attr_changes(entries, removed)?;
        self.change(py, |mut table| async move {
            let edit = internal::set_attrs(&mut table, variable, changes, condition.as_deref());
            Ok((edit.await?, table))
        })
    }

    fn drop_variables(&self, py: Python<'_>, variables: Vec<String>) -> PyResult<u64> {
        self.change(py, |mut table| async move {
            Ok((table.drop_variables(&variables).await?, table))
        })
    }

    fn restore(&self, py: Python<'_>, version: i64) -> PyResult<()> {
        let version = unsigned("version", version)?;
        self.change(py, |mut table| async move {
            table.restore(version).await?;
            Ok(((), table))
        })
    }

    fn delete(&self, py: Python<'_>, predicate: String) -> PyResult<u64> {
        self.change(py, |mut table| async move {
            Ok((table.delete(&predicate).await?, table))
        })
    }

    fn widen(&self, py: Python<'_>, variable: String, to: &Bound<'_, PyAny>) -> PyResult<()> {
        let to = import_field(to)?;
        self.change(py, |mut table| async move {
            table.widen(&variable, to.data_type()).await?;
            Ok(((), table))
        })
    }

    fn compact(
        &self,
        py: Python<'_>,
        target_fragment_bytes: Option<i64>,
        deleted_fraction: Option<f64>,
        rewrite: bool,
    ) -> PyResult<(u64, u64, u64, u64)> {
        let options = CompactOptions {
            target_fragment_bytes: optional("target_fragment_bytes", target_fragment_bytes)?,
            deleted_fraction,
        };
        let done = self.change(py, |mut table| async move {
            let done = match rewrite {
                true => table.rewrite(options).await?,
                false => table.compact(options).await?,
            };
            Ok((done, table))
        })?;
        Ok((
            done.fragments_removed,
            done.fragments_added,
            done.files_removed,
            done.files_added,
        ))
    }

    fn cleanup_old_versions(&self, py: Python<'_>, older_than: Duration) -> PyResult<(u64, u64)> {
        let table = self.snapshot();
        let done = wait(
            py,
            async move { table.cleanup_old_versions(older_than).await },
        )?;
        Ok((done.bytes_removed, done.old_versions))
    }

    fn verify(&self, py: Python<'_>) -> PyResult<(u64, u64)> {
        let table = self.snapshot();
        let checked = wait(py, async move { table.verify().await })?;
        Ok((checked.files, checked.datasets))
    }
}

/// Converts a count; PyO3's own conversion would raise an `OverflowError` without the name.
pub(crate) fn unsigned<T: TryFrom<i64>>(name: &str, value: i64) -> PyResult<T> {
    T::try_from(value).map_err(|_| {
        to_py(Error::InvalidArgument(format!(
            "{name} cannot be negative, but is {value}"
        )))
    })
}

/// [`unsigned`] for an argument that may be `None`.
pub(crate) fn optional<T: TryFrom<i64>>(name: &str, value: Option<i64>) -> PyResult<Option<T>> {
    value.map(|value| unsigned(name, value)).transpose()
}
