//! A table provider held by Python.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::datasource::MemTable;
use lance_nd::sql::{DatasetsTable, PointsOptions, PointsTable};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::foreign;
use crate::errors::OrRaise;
use crate::ffi;
use crate::table::PyTable;
use crate::wait::wait;

/// The datasets or points of a table, or Arrow data. A view follows the table's latest version,
/// unless the table is a checkout.
#[pyclass(name = "NativeView", module = "lance_nd._lance_nd", frozen)]
pub(super) struct PyView(pub(super) Arc<dyn TableProvider>);

#[pymethods]
impl PyView {
    #[staticmethod]
    fn datasets(table: &PyTable) -> Self {
        let table = table.snapshot();
        let follow = !table.is_checkout();
        Self(Arc::new(DatasetsTable::new(table, follow)))
    }

    #[staticmethod]
    fn points(
        py: Python<'_>,
        table: &PyTable,
        anchor: Option<String>,
        misfit: &str,
        attrs: Vec<String>,
    ) -> PyResult<Self> {
        let table = table.snapshot();
        let follow = !table.is_checkout();
        let options = PointsOptions {
            anchor,
            misfit: misfit.parse().or_raise()?,
            attrs,
        };
        let view = wait(py, PointsTable::new(table, follow, options))?;
        Ok(Self(Arc::new(view)))
    }

    #[staticmethod]
    fn arrow(data: &Bound<'_, PyAny>) -> PyResult<Self> {
        let (schema, batches) = ffi::import_batches(data)?;
        let table = MemTable::try_new(schema, vec![batches]).or_raise()?;
        Ok(Self(Arc::new(table)))
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        ffi::export_schema(py, self.0.schema().as_ref())
    }

    fn __datafusion_table_provider__<'py>(
        &self,
        session: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        foreign::export_provider(Arc::clone(&self.0), session)
    }
}
