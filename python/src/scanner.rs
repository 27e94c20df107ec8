//! Reading datasets out of a table.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow::array::{AsArray, RecordBatch};
use futures::stream::{BoxStream, Fuse};
use futures::{StreamExt, TryStreamExt};
use lance_nd::table::{ScanOptions, names};
use lance_nd::{Error, Result, internal};
use pyo3::prelude::*;

use crate::errors::to_py;
use crate::nd::{PyNdRecordBatch, decode};
use crate::table::{PyTable, optional};
use crate::wait::wait;

/// An iterator over the datasets of one scan. It can be read once.
#[pyclass(module = "lance_nd", frozen)]
pub(crate) struct Scanner {
    batches: Arc<tokio::sync::Mutex<Fuse<BoxStream<'static, Result<RecordBatch>>>>>,
    /// Filled by the reading task itself, so that an interrupted `next` loses no dataset.
    ready: Arc<Mutex<Ready>>,
}

#[derive(Default)]
struct Ready {
    rows: VecDeque<KeyedRow>,
    /// Raised by every later call, so that a failed scan never looks complete.
    failure: Option<Error>,
}

type KeyedRow = (Option<String>, PyNdRecordBatch);

#[pymethods]
impl Scanner {
    #[new]
    #[pyo3(signature = (
        table, project=None, filter=None, prune=None, limit=None, batch_size=None,
        batch_size_bytes=None, keys=false
    ))]
    #[expect(clippy::too_many_arguments, reason = "those of Table.scan")]
    fn new(
        py: Python<'_>,
        table: &PyTable,
        project: Option<Vec<String>>,
        filter: Option<String>,
        prune: Option<String>,
        limit: Option<i64>,
        batch_size: Option<i64>,
        batch_size_bytes: Option<i64>,
        keys: bool,
    ) -> PyResult<Self> {
        let options = ScanOptions {
            project,
            filter,
            prune,
            limit: optional("limit", limit)?,
            batch_size: optional("batch_size", batch_size)?,
            batch_size_bytes: optional("batch_size_bytes", batch_size_bytes)?,
            keys,
        };
        let table = table.snapshot();
        wait(py, async move { table.scan(options).await }).map(Self::of)
    }

    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__(&self, py: Python<'_>) -> PyResult<Option<PyNdRecordBatch>> {
        Ok(self.next_with_key(py)?.map(|(_, row)| row))
    }

    #[pyo3(name = "_next_with_key")]
    fn next_with_key(&self, py: Python<'_>) -> PyResult<Option<KeyedRow>> {
        let mut more = true;
        loop {
            let mut ready = lock(&self.ready);
            if let Some(row) = ready.rows.pop_front() {
                return Ok(Some(row));
            }
            if let Some(failure) = &ready.failure {
                return Err(to_py(failure.clone()));
            }
            if !more {
                return Ok(None);
            }
            drop(ready);
            more = wait(py, self.read_batch())?;
        }
    }
}

impl Scanner {
    fn of(batches: BoxStream<'static, Result<RecordBatch>>) -> Self {
        Self {
            batches: Arc::new(batches.fuse().into()),
            ready: Arc::default(),
        }
    }

    /// Moves the next batch to `ready`; false at the end of the scan.
    fn read_batch(&self) -> impl Future<Output = Result<bool>> + use<> {
        let (batches, ready) = (self.batches.clone(), self.ready.clone());
        async move {
            let mut batches = batches.lock().await;
            let Some(batch) = batches.try_next().await.transpose() else {
                return Ok(false);
            };
            match batch.and_then(|batch| keyed_rows(&batch)) {
                Ok(rows) => lock(&ready).rows.extend(rows),
                Err(error) => lock(&ready).failure = Some(error),
            }
            Ok(true)
        }
    }
}

fn lock(ready: &Mutex<Ready>) -> MutexGuard<'_, Ready> {
    ready.lock().unwrap_or_else(PoisonError::into_inner)
}

fn keyed_rows(batch: &RecordBatch) -> Result<Vec<KeyedRow>> {
    let mut keys = batch
        .column_by_name(names::KEY)
        .and_then(|keys| keys.as_string_opt::<i32>())
        .into_iter()
        .flatten();
    let with_key = |row| (keys.next().flatten().map(str::to_owned), row);
    Ok(decode(batch)?.into_iter().map(with_key).collect())
}

/// The rows with these numbers, in that order.
#[pyfunction]
#[pyo3(signature = (table, rows, project=None))]
pub(crate) fn read_rows(
    table: &PyTable,
    rows: Vec<u64>,
    project: Option<Vec<String>>,
) -> PyResult<Scanner> {
    let batches = internal::read_rows(&table.snapshot(), &rows, project);
    batches.map(Scanner::of).map_err(to_py)
}

/// The rows that have this key, in table order.
#[pyfunction]
pub(crate) fn get_rows(
    py: Python<'_>,
    table: &PyTable,
    key: String,
) -> PyResult<Vec<PyNdRecordBatch>> {
    let table = table.snapshot();
    wait(py, async move {
        let mut rows = Vec::new();
        for batch in table.get(&key).await? {
            rows.extend(decode(&batch)?);
        }
        Ok(rows)
    })
}
