//! The commands of `lance-nd` that are written in Rust.

use lance_nd::internal::{cluster, shell};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// Runs `lance-nd NAME ARGS…` and returns its exit status.
#[pyfunction]
pub(super) fn run_command(py: Python<'_>, name: &str, args: Vec<String>) -> PyResult<u8> {
    let run: fn(Vec<String>) -> u8 = match name {
        "sql" => |args| shell::run("lance-nd sql", args),
        "scheduler" => cluster::run_scheduler,
        "executor" => cluster::run_executor,
        _ => return Err(PyValueError::new_err(format!("unknown command {name}"))),
    };
    // Python's handler only notes a Ctrl-C, for an interpreter that will not run meanwhile.
    let signal = py.import("signal")?;
    let interrupt = signal.getattr("SIGINT")?;
    let previous = signal.call_method1("signal", (&interrupt, signal.getattr("SIG_DFL")?));
    let status = py.detach(|| run(args));
    // Only the main thread may set handlers.
    if let Ok(previous) = previous {
        signal.call_method1("signal", (interrupt, previous))?;
    }
    Ok(status)
}
