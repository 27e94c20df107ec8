//! `lance_nd.sql`: plans a script, and hands out its result.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{
    RecordBatch, RecordBatchIterator, RecordBatchReader, TimestampMicrosecondArray,
};
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use datafusion::common::ScalarValue;
use datafusion::execution::SendableRecordBatchStream;
use futures::TryStreamExt;
use lance_nd::Result;
use lance_nd::internal::cluster;
use lance_nd::internal::convert::{Dates, Dating};
use lance_nd::internal::engine::{Engine, Params, Query};
use lance_nd::internal::{meaning, runtime};
use pyo3::exceptions::PyUserWarning;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};

use super::functions::{self, Raised};
use super::preview::add_rows;
use super::view::PyView;
use crate::errors::OrRaise;
use crate::ffi;
use crate::nd::{self, PyNdRecordBatch};
use crate::wait::wait;

/// Each of `params` is an Arrow array of one element.
#[pyfunction]
#[expect(
    clippy::too_many_arguments,
    reason = "they are those of `lance_nd.sql`"
)]
pub(super) fn run_sql(
    py: Python<'_>,
    script: String,
    tables: HashMap<String, PyRef<'_, PyView>>,
    params: HashMap<String, Bound<'_, PyAny>>,
    storage_options: HashMap<String, String>,
    cluster: Option<String>,
    settings: Vec<(String, String)>,
    functions: Vec<(String, Py<PyAny>)>,
) -> PyResult<PyQuery> {
    let mut engine = Engine::new().or_raise()?;
    engine.set_storage_options(storage_options);
    for (name, view) in tables {
        engine.register(&name, Arc::clone(&view.0)).or_raise()?;
    }
    let mut values = Params::new();
    for (name, array) in params {
        let (_, array) = ffi::import_array(&array)?;
        values.insert(name, ScalarValue::try_from_array(&array, 0).or_raise()?);
    }
    let calls_python = !functions.is_empty();
    let raised = functions::register(&engine, functions)?;
    let warnings = engine.collect_warnings();
    let query = wait(py, async move {
        if let Some(address) = cluster {
            cluster::connect(&mut engine, &address).await?;
        }
        for (name, value) in settings {
            engine.set(&name, &value).await?;
        }
        let query = engine.run(&script, &values).await?;
        let done = match query.changes() {
            true => Some(query.collect().await?),
            false => None,
        };
        Ok((Arc::new(query), done))
    });
    let query = query.map_err(|error| raised.chained(py, error));
    // Also after an error, which does not undo the earlier statements.
    for message in warnings() {
        warn(py, message, 2)?;
    }
    query.map(|(query, done)| PyQuery {
        query,
        done,
        calls_python,
        raised,
    })
}

fn warn(py: Python<'_>, message: String, stack_level: u8) -> PyResult<()> {
    let warn = py.import("warnings")?.getattr("warn")?;
    (warn.call1((message, py.get_type::<PyUserWarning>(), stack_level))).map(drop)
}

/// A query that runs each time it is read, or the result of a change that has run.
#[pyclass(name = "NativeQuery", module = "lance_nd._lance_nd", frozen)]
pub(super) struct PyQuery {
    query: Arc<Query>,
    done: Option<Vec<RecordBatch>>,
    calls_python: bool,
    raised: Raised,
}

impl PyQuery {
    /// Only the schema of a stream is exported, so its batches need not have this metadata.
    fn schema(&self, py: Python<'_>) -> PyResult<SchemaRef> {
        let query = Arc::clone(&self.query);
        wait(py, async move { meaning::described_schema(&query).await })
    }

    fn batches(&self, py: Python<'_>) -> PyResult<Vec<RecordBatch>> {
        if let Some(batches) = &self.done {
            return Ok(batches.clone());
        }
        let query = Arc::clone(&self.query);
        let batches = wait(py, async move { query.collect().await });
        batches.map_err(|error| self.raised.chained(py, error))
    }
}

#[pymethods]
impl PyQuery {
    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        ffi::export_schema(py, self.schema(py)?.as_ref())
    }

    fn names(&self) -> Vec<String> {
        let schema = self.query.schema();
        schema.fields().iter().map(|it| it.name().clone()).collect()
    }

    fn attributes<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let query = Arc::clone(&self.query);
        let columns = wait(py, async move { meaning::attributes(&query).await })?;
        columns.iter().map(|it| nd::attrs_to_py(py, it)).collect()
    }

    /// The dates that these microseconds of a column stand for, if it has a calendar.
    fn dates<'py>(
        &self,
        py: Python<'py>,
        column: usize,
        times: &Bound<'py, PyAny>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let query = Arc::clone(&self.query);
        let kind = match wait(py, async move { meaning::calendar(&query, column).await })? {
            Dating::Dates(kind) => kind,
            Dating::Unknown | Dating::Instants => return Ok(None),
            Dating::Mixed => {
                let message = format!(
                    "the times in '{}' may be of several calendars, so they stay datetime64; for \
                     cftime dates, choose datasets of one calendar in the innermost WHERE",
                    self.query.schema().field(column).name()
                );
                return warn(py, message, 3).map(|()| None);
            }
        };
        let times = TimestampMicrosecondArray::from(times.extract::<Vec<i64>>()?);
        nd::dates(py, Dates::shown_as(kind, &times).or_raise()?).map(Some)
    }

    /// Runs the query until it has given `count` rows.
    fn head(&self, py: Python<'_>, count: usize) -> PyResult<Vec<Vec<String>>> {
        let (query, done) = (Arc::clone(&self.query), self.done.clone());
        wait(py, async move {
            let mut rows = Vec::new();
            if let Some(batches) = done {
                (batches.iter()).try_for_each(|batch| add_rows(&mut rows, batch, count))?;
                return Ok(rows);
            }
            let mut batches = query.stream().await?;
            while rows.len() < count
                && let Some(batch) = batches.try_next().await?
            {
                add_rows(&mut rows, &batch, count)?;
            }
            Ok(rows)
        })
    }

    /// Runs the query to its end, so that errors keep their class and Ctrl-C works.
    fn collect<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let (query, done) = (Arc::clone(&self.query), self.done.clone());
        let outcome = wait(py, async move {
            let batches = async {
                match done {
                    Some(batches) => Ok(batches),
                    None => query.collect().await,
                }
            };
            // Together they fetch a small file from an object store once.
            futures::try_join!(batches, meaning::described_schema(&query))
        });
        let (batches, schema) = outcome.map_err(|error| self.raised.chained(py, error))?;
        let reader = RecordBatchIterator::new(batches.into_iter().map(Ok), schema);
        ffi::export_stream(py, Box::new(reader))
    }

    /// Runs the query as the consumer asks for batches.
    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        if self.done.is_some() {
            return self.collect(py);
        }
        let query = Arc::clone(&self.query);
        let reader = Reader {
            schema: self.schema(py)?,
            _query: Arc::clone(&query),
            calls_python: self.calls_python,
            batches: Some(wait(py, async move { query.stream().await })?),
        };
        ffi::export_stream(py, Box::new(reader))
    }

    fn datasets(&self, py: Python<'_>) -> PyResult<Vec<PyNdRecordBatch>> {
        let mut batches = self.batches(py)?;
        // Even without rows, a column of another kind is an error.
        batches.push(RecordBatch::new_empty(self.query.schema()));
        let rows = py.detach(|| batches.iter().map(nd::decode).collect::<Result<Vec<_>>>());
        Ok(rows.or_raise()?.into_iter().flatten().collect())
    }
}

struct Reader {
    /// `None` after the last batch or an error.
    batches: Option<SendableRecordBatchStream>,
    /// Keeps Arrow tables from being freed on our threads, which would then wait for the GIL.
    _query: Arc<Query>,
    schema: SchemaRef,
    calls_python: bool,
}

impl Iterator for Reader {
    type Item = std::result::Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut batches = self.batches.take()?;
        let next = move || {
            runtime::block_on(
                async move { Ok(batches.try_next().await?.map(|batch| (batch, batches))) },
            )
        };
        let next = match self.calls_python {
            // The consumer may hold the GIL, which the functions need.
            true => Python::attach(|py| py.detach(next)),
            false => next(),
        };
        match next {
            Ok(next) => {
                let (batch, rest) = next?;
                self.batches = Some(rest);
                Some(Ok(batch))
            }
            // The C interface cannot carry a zero byte.
            Err(error) => Some(Err(ArrowError::ExternalError(
                error.to_string().replace('\0', "\\0").into(),
            ))),
        }
    }
}

impl RecordBatchReader for Reader {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}
