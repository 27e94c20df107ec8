//! The native module of the Python package `lance_nd`.

mod allocator;
mod errors;
mod ffi;
mod nd;
mod packed;
mod scanner;
mod sql;
mod table;
mod wait;
mod writer;

use pyo3::prelude::*;

#[pyfunction]
fn size_cpu_pool() {
    lance_nd::table::runtime::size_cpu_pool();
}

#[pymodule]
fn _lance_nd(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("DEBUG_BUILD", cfg!(debug_assertions))?;
    errors::register(module)?;
    nd::register(module)?;
    sql::register(module)?;
    module.add_class::<table::PyTable>()?;
    module.add_class::<writer::PyWriter>()?;
    module.add_class::<scanner::Scanner>()?;
    module.add_function(wrap_pyfunction!(scanner::get_rows, module)?)?;
    module.add_function(wrap_pyfunction!(packed::pack_rows, module)?)?;
    module.add_function(wrap_pyfunction!(size_cpu_pool, module)?)?;
    Ok(())
}
