//! The native side of `lance_nd.Table`.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use lance_nd::table::CompactOptions;
use lance_nd::{Error, Location, Result, Table, internal, nd};
use pyo3::prelude::*;

use crate::errors::to_py;
use crate::ffi::import_field;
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
    #[new]
    fn open(py: Python<'_>, uri: String, storage: HashMap<String, String>) -> PyResult<Self> {
        let location = Location::new(uri).with_storage_options(storage);
        wait(py, Table::open(location)).map(Self::from)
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
