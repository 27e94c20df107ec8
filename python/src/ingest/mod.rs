//! The native side of `lance_nd.ingest`.

mod host;
mod library;
mod run;

use lance_nd::internal::ingest::{NETCDF_SUFFIXES, TASK_BYTES};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let suffixes = NETCDF_SUFFIXES.map(|suffix| format!(".{suffix}"));
    module.add("NETCDF_SUFFIXES", PyTuple::new(module.py(), suffixes)?)?;
    module.add("TASK_BYTES", TASK_BYTES)?;
    module.add_function(wrap_pyfunction!(run::run_ingest, module)?)?;
    module.add_function(wrap_pyfunction!(library::read_task, module)?)
}
