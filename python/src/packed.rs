//! Rows as Arrow IPC streams, the form in which they pass between processes.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, StringArray};
use arrow::datatypes::{DataType, Field, Schema};
use arrow::error::ArrowError;
use arrow::ipc::MetadataVersion;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::{IpcWriteOptions, StreamWriter};
use lance_nd::Result;
use lance_nd::table::names;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::errors::{OrRaise, guard};
use crate::nd::{PyNdRecordBatch, encode};

/// The rows as batches for a table, each with the key and the source record in `origins`.
#[pyfunction]
pub(crate) fn pack_rows(
    rows: Vec<PyNdRecordBatch>,
    origins: Vec<(String, String)>,
) -> PyResult<Vec<Vec<u8>>> {
    guard(|| {
        let batches = with_origins(encode(&rows).or_raise()?, &origins).or_raise()?;
        batches
            .iter()
            .map(|batch| write_stream(batch).or_raise())
            .collect()
    })
}

/// The batches that [`pack_rows`] has made.
pub(crate) fn unpack(streams: &[PyBackedBytes]) -> Result<Vec<RecordBatch>> {
    let mut batches = Vec::new();
    for stream in streams {
        for batch in StreamReader::try_new(&**stream, None)? {
            batches.push(batch?);
        }
    }
    Ok(batches)
}

pub(crate) fn write_stream(batch: &RecordBatch) -> Result<Vec<u8>, ArrowError> {
    // A row has thousands of tiny buffers, which the default alignment of 64 would bloat.
    let options = IpcWriteOptions::try_new(8, false, MetadataVersion::V5)?;
    let mut writer = StreamWriter::try_new_with_options(Vec::new(), batch.schema_ref(), options)?;
    writer.write(batch)?;
    writer.into_inner()
}

/// Adds the key and source columns; `origins` has an entry for each row of all batches.
fn with_origins(
    batches: Vec<RecordBatch>,
    origins: &[(String, String)],
) -> Result<Vec<RecordBatch>> {
    let mut origins = origins.iter();
    let annotate = |batch: RecordBatch| {
        let (schema, mut columns, rows) = batch.into_parts();
        let (keys, sources): (Vec<_>, Vec<_>) =
            origins.by_ref().take(rows).map(|(k, s)| (k, s)).unzip();
        let mut fields = schema.fields().to_vec();
        for (name, values) in [(names::KEY, keys), (names::SOURCE, sources)] {
            fields.push(Arc::new(Field::new(name, DataType::Utf8, true)));
            columns.push(Arc::new(StringArray::from_iter_values(values)) as ArrayRef);
        }
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let schema = Arc::new(Schema::new(fields));
        Ok(RecordBatch::try_new_with_options(
            schema, columns, &options,
        )?)
    };
    batches.into_iter().map(annotate).collect()
}
