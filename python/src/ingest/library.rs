//! A worker's part of a run, with xarray for the files that need it.

use std::cell::RefCell;
use std::path::Path;

use lance_nd::internal::convert::Row;
use lance_nd::internal::ingest::{Library, Opened, Refusal, Task, read_on_worker};
use lance_nd::table::Writer;
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::{IntoPyObjectExt, call::PyCallArgs};

use crate::errors::{LanceNdError, OrRaise, guard};
use crate::nd::PyNdRecordBatch;
use crate::wait::wait;
use crate::writer::Settings;

/// What is kept of each end of a long reason.
const END_CHARACTERS: usize = 220;

/// Why a file fails. What is no `Exception`, such as a `KeyboardInterrupt`, ends the run.
pub(super) fn reason(py: Python<'_>, error: PyErr) -> PyResult<String> {
    let text = if error.is_instance_of::<LanceNdError>(py) {
        error.value(py).to_string()
    } else if error.is_instance_of::<PyException>(py) {
        format!("{}: {}", error.get_type(py).name()?, error.value(py))
    } else {
        return Err(error);
    };
    // Some of xarray's messages hold a whole array. The way out comes last.
    let characters: Vec<_> = text.chars().collect();
    Ok(match characters.len().checked_sub(2 * END_CHARACTERS) {
        Some(surplus @ 1..) => {
            let (start, rest) = characters.split_at(END_CHARACTERS);
            format!(
                "{} … {}",
                String::from_iter(start),
                String::from_iter(&rest[surplus..])
            )
        }
        _ => text,
    })
}

/// Reads the files of a task. Returns the bytes for the driver, or why the files have failed.
///
/// `opener` makes an `OpenedFile` of a path and its source. With `staging`, the rows go into data files.
#[pyfunction]
pub(super) fn read_task(
    py: Python<'_>,
    task: &[u8],
    opener: Py<PyAny>,
    staging: Option<Settings>,
) -> PyResult<Py<PyAny>> {
    let task = Task::from_bytes(task).or_raise()?;
    let mut reply = guard(|| {
        py.detach(|| {
            let interrupt = RefCell::default();
            let xarray = Xarray { opener, interrupt };
            let reply = read_on_worker(task, &xarray);
            xarray
                .interrupt
                .take()
                .map_or_else(|| reply.or_raise(), Err)
        })
    })?;
    if let Some(settings) = staging
        && let Ok(parts) = reply.as_mut()
        && parts.has_rows_to_stage()
    {
        let ((location, options), parts) = (settings.into_parts()?, std::mem::take(parts));
        reply = wait(py, async {
            parts.stage(Writer::new(location, options).await?).await
        })?;
    }
    match reply {
        Ok(parts) => parts.into_bytes().or_raise()?.into_py_any(py),
        Err(reason) => reason.into_py_any(py),
    }
}

struct Xarray {
    opener: Py<PyAny>,
    interrupt: RefCell<Option<PyErr>>,
}

impl Xarray {
    fn attempt<T>(&self, work: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T, Refusal> {
        if self.interrupt.borrow().is_some() {
            return Err(Refusal::Failed("interrupted".into()));
        }
        Python::attach(|py| {
            work(py).map_err(|error| {
                let reason = reason(py, error).map_err(|it| self.interrupt.replace(Some(it)));
                Refusal::Failed(reason.unwrap_or_default())
            })
        })
    }
}

impl Library for Xarray {
    fn open(&self, path: &Path, source: &str) -> Result<Box<dyn Opened + '_>, Refusal> {
        let file = self.attempt(|py| self.opener.call1(py, (path.as_os_str(), source)))?;
        Ok(Box::new(OpenedFile(self, file)))
    }
}

struct OpenedFile<'a>(&'a Xarray, Py<PyAny>);

impl OpenedFile<'_> {
    fn ask<T, A>(&self, method: &str, arguments: A) -> Result<T, Refusal>
    where
        T: for<'py> FromPyObjectOwned<'py>,
        A: for<'py> PyCallArgs<'py>,
    {
        self.0.attempt(|py| {
            let answer = self.1.bind(py).call_method1(method, arguments)?;
            answer.extract().map_err(Into::into)
        })
    }
}

impl Opened for OpenedFile<'_> {
    fn left_out(&self) -> Result<Vec<String>, Refusal> {
        self.ask("left_out", ())
    }

    fn has_dimension(&self, name: &str) -> Result<bool, Refusal> {
        self.ask("has_dimension", (name,))
    }

    fn attribute(&self, name: &str) -> Result<Option<String>, Refusal> {
        self.ask("attribute", (name,))
    }

    fn size(&self) -> Result<(u64, u64), Refusal> {
        self.ask("size", ())
    }

    fn row(&mut self, number: u64) -> Result<Row, Refusal> {
        self.ask("row", (number,)).map(|row: PyNdRecordBatch| row.0)
    }

    fn warnings(&self) -> Result<Vec<String>, Refusal> {
        self.ask("warnings", ())
    }
}

impl Drop for OpenedFile<'_> {
    fn drop(&mut self) {
        // The file was only read, so nothing is lost if it cannot be closed.
        let _ = Python::attach(|py| self.1.call_method0(py, "close"));
    }
}
