//! Batches of datasets: making one, sending it, and what its rows take in memory.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, SchemaRef};
use arrow::ipc::MetadataVersion;
use arrow::ipc::writer::{IpcWriteOptions, StreamWriter};

use crate::Result;

/// About what each row takes in memory.
pub(crate) fn row_bytes(batch: &RecordBatch) -> Vec<u64> {
    let mut bytes = vec![0; batch.num_rows()];
    for column in batch.columns() {
        add_row_bytes(column, &mut bytes);
    }
    bytes
}

fn add_row_bytes(array: &dyn Array, bytes: &mut [u64]) {
    if let Some(parent) = array.as_struct_opt() {
        return parent
            .columns()
            .iter()
            .for_each(|child| add_row_bytes(child, bytes));
    }
    for (row, total) in bytes.iter_mut().enumerate() {
        *total += range_bytes(array, row, row + 1);
    }
}

fn range_bytes(array: &dyn Array, start: usize, end: usize) -> u64 {
    let count = (end - start) as u64;
    let span = |offsets: &[i32]| (offsets[start] as usize, offsets[end] as usize);
    let bytes = |(from, to): (usize, usize)| 4 * count + (to - from) as u64;
    match array.data_type() {
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            let (from, to) = span(list.value_offsets());
            4 * count + range_bytes(list.values(), from, to)
        }
        DataType::Utf8 => bytes(span(array.as_string::<i32>().value_offsets())),
        DataType::Binary => bytes(span(array.as_binary::<i32>().value_offsets())),
        DataType::LargeUtf8 => {
            let offsets = array.as_string::<i64>().value_offsets();
            bytes((offsets[start] as usize, offsets[end] as usize))
        }
        DataType::LargeBinary => {
            let offsets = array.as_binary::<i64>().value_offsets();
            bytes((offsets[start] as usize, offsets[end] as usize))
        }
        DataType::FixedSizeBinary(width) => count * *width as u64,
        other => count * other.primitive_width().unwrap_or(1) as u64,
    }
}

/// A batch that may have no columns.
pub(crate) fn batch_of(
    schema: SchemaRef,
    columns: Vec<ArrayRef>,
    rows: usize,
) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(
        schema, columns, &options,
    )?)
}

/// A batch as an Arrow IPC stream, the form in which rows pass between processes.
pub fn write_stream(batch: &RecordBatch) -> Result<Vec<u8>> {
    // A row has thousands of tiny buffers, which the default alignment of 64 would bloat.
    let options = IpcWriteOptions::try_new(8, false, MetadataVersion::V5)?;
    let mut writer = StreamWriter::try_new_with_options(Vec::new(), batch.schema_ref(), options)?;
    writer.write(batch)?;
    Ok(writer.into_inner()?)
}
