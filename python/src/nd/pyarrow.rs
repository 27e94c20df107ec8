//! Arrow data as pyarrow objects.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StructArray};
use arrow::datatypes::Field;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::ffi::export_array;

/// The result of `__arrow_c_array__`.
pub(super) type Capsules<'py> = (Bound<'py, PyCapsule>, Bound<'py, PyCapsule>);

/// Hands one array to a pyarrow constructor.
#[pyclass(frozen)]
struct Export(ArrayRef);

#[pymethods]
impl Export {
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Capsules<'py>> {
        let _ = requested_schema;
        let field = Field::new("", self.0.data_type().clone(), true);
        export_array(py, &field, self.0.as_ref())
    }
}

pub(super) fn array(py: Python<'_>, array: ArrayRef) -> PyResult<Bound<'_, PyAny>> {
    py.import("pyarrow")?
        .call_method1("array", (Export(array),))
}

pub(super) fn record_batch(py: Python<'_>, batch: RecordBatch) -> PyResult<Bound<'_, PyAny>> {
    let export = Export(Arc::new(StructArray::from(batch)));
    py.import("pyarrow")?
        .call_method1("record_batch", (export,))
}
