//! SQL from Python: our own sessions, datafusion-python's, and the commands.

mod commands;
mod foreign;
mod functions;
mod preview;
mod query;
mod view;

use pyo3::prelude::*;

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<query::PyQuery>()?;
    module.add_class::<view::PyView>()?;
    module.add("DATAFUSION_MAJOR_VERSION", datafusion_ffi::version())?;
    module.add_function(wrap_pyfunction!(query::run_sql, module)?)?;
    module.add_function(wrap_pyfunction!(commands::run_command, module)?)?;
    module.add_function(wrap_pyfunction!(foreign::scalar_functions, module)?)?;
    module.add_function(wrap_pyfunction!(foreign::aggregate_functions, module)?)?;
    module.add_function(wrap_pyfunction!(foreign::table_functions, module)?)?;
    module.add_class::<foreign::PyTableFactory>()
}
