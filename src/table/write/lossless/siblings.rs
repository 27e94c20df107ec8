//! A column of its own for values that the table's variable cannot hold.

use std::sync::Arc;

use arrow::array::{Array, AsArray, BinaryArray, RecordBatch};
use arrow::datatypes::{DataType, Schema};

use crate::Result;
use crate::nd::batch_of;
use crate::nd::convert::with_column;
use crate::table::schema::names::RESTORE;

/// The name of a sibling with these values, unless it is taken.
pub(super) fn sibling_name(variable: &str, values: &DataType) -> String {
    let kind = match values {
        _ if values.is_string() => "text",
        _ if values.is_temporal() => "time",
        _ => "number",
    };
    format!("{variable}__{kind}")
}

/// `batch` with another name for one column, unless a row has no record to keep the old one.
pub(super) fn renamed(batch: &RecordBatch, index: usize, to: &str) -> Result<Option<RecordBatch>> {
    let Some((position, _)) = batch.schema_ref().column_with_name(RESTORE) else {
        return Ok(None);
    };
    let (mut fields, mut columns) = (
        batch.schema_ref().fields().to_vec(),
        batch.columns().to_vec(),
    );
    let mut records = Vec::with_capacity(batch.num_rows());
    for (row, record) in columns[position].as_binary::<i32>().iter().enumerate() {
        records.push(match columns[index].is_valid(row) {
            false => record.map(Arc::from),
            true => match with_column(record.unwrap_or_default(), fields[index].name(), to)? {
                None => return Ok(None),
                record => record,
            },
        });
    }
    columns[position] = Arc::new(BinaryArray::from_iter(records));
    fields[index] = Arc::new(fields[index].as_ref().clone().with_name(to));
    batch_of(Arc::new(Schema::new(fields)), columns, batch.num_rows()).map(Some)
}
