//! The one way from the native module into the Python package.

use pyo3::intern;
use pyo3::prelude::*;

/// The Python module with the conversions that need NumPy or xarray.
pub(super) fn callbacks(py: Python<'_>) -> PyResult<Bound<'_, PyModule>> {
    py.import(intern!(py, "lance_nd._convert.callbacks"))
}
