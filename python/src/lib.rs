//! The native module of the Python package `lance_nd`.

mod allocator;
mod choice;
mod errors;
mod ffi;
mod ingest;
mod lazy;
mod nd;
mod scanner;
mod sql;
mod table;
mod wait;
mod writer;

use pyo3::prelude::*;

#[pyfunction]
fn size_cpu_pool() {
    lance_nd::internal::runtime::size_cpu_pool();
}

/// Empty this process's caches of table metadata, and limit them to about `size` bytes in all.
///
/// The default is 1.25 GiB. With 0, nothing is cached.
#[pyfunction]
fn set_cache_size(py: Python<'_>, size: i64) -> PyResult<()> {
    let bytes = table::unsigned("the size of the caches", size)?;
    py.detach(|| lance_nd::Session::global().set_cache_size(bytes));
    Ok(())
}

#[pymodule]
fn _lance_nd(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("DEBUG_BUILD", cfg!(debug_assertions))?;
    errors::register(module)?;
    ingest::register(module)?;
    lazy::register(module)?;
    nd::register(module)?;
    sql::register(module)?;
    module.add_class::<table::PyTable>()?;
    module.add_class::<choice::PyChoice>()?;
    module.add_class::<writer::PyWriter>()?;
    module.add_class::<scanner::Scanner>()?;
    module.add_function(wrap_pyfunction!(scanner::get_rows, module)?)?;
    module.add_function(wrap_pyfunction!(scanner::read_rows, module)?)?;
    module.add_function(wrap_pyfunction!(size_cpu_pool, module)?)?;
    module.add_function(wrap_pyfunction!(set_cache_size, module)?)?;
    Ok(())
}
