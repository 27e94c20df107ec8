//! `NdArray`, `NdColumn` and `NdRecordBatch`, and the passage of values between NumPy and Arrow.

mod array;
mod attributes;
mod callbacks;
mod column;
mod dims;
mod lossless;
mod numpy;
mod pyarrow;
mod record_batch;
mod table_rows;
mod text;

use lance_nd::Error;
use pyo3::exceptions::{PyTypeError, PyUnicodeDecodeError, PyValueError};
use pyo3::prelude::*;

use crate::errors::{NdFormatError, to_py};
pub(crate) use array::flat_array;
pub(crate) use attributes::to_py as attrs_to_py;
pub(crate) use lossless::{Entry, attr_changes, dates, restored};
pub(crate) use record_batch::PyNdRecordBatch;
pub(crate) use table_rows::{decode, encode};

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<array::PyNdArray>()?;
    module.add_class::<column::PyNdColumn>()?;
    module.add_class::<PyNdRecordBatch>()?;
    module.add_class::<lossless::PyValues>()?;
    module.add_function(wrap_pyfunction!(record_batch::encode_batches, module)?)?;
    Ok(())
}

/// Outside a table, errors are Python's own `ValueError` and its subclass for bad Arrow data.
fn value_error(error: Error) -> PyErr {
    match error {
        Error::Format(message) => NdFormatError::new_err(message),
        Error::InvalidArgument(message) => PyValueError::new_err(message),
        other => to_py(other),
    }
}

/// A conversion error that names the attribute or variable at fault.
fn about(py: Python<'_>, error: PyErr, subject: &str) -> PyErr {
    let value = error.value(py);
    if error.is_instance_of::<PyUnicodeDecodeError>(py) {
        let named = value
            .getattr("reason")
            .and_then(|reason| value.setattr("reason", format!("{reason} in {subject}")));
        named.err().unwrap_or(error)
    } else if error.is_instance_of::<PyTypeError>(py) {
        PyTypeError::new_err(format!("{subject}: {value}"))
    } else if error.is_instance_of::<PyValueError>(py) {
        PyValueError::new_err(format!("{subject}: {value}"))
    } else {
        error
    }
}

/// Reads a name, which xarray allows to be any hashable object.
fn name_of(name: &Bound<'_, PyAny>, kind: &str) -> PyResult<String> {
    match name.cast::<pyo3::types::PyString>() {
        Ok(name) => Ok(name.to_str()?.to_owned()),
        Err(_) => Err(PyTypeError::new_err(format!(
            "{kind} names must be str, but got {name:?}"
        ))),
    }
}
