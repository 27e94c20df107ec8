//! Datasets to and from the batches of a table, which carry each row's record in a hidden column.

use std::sync::Arc;

use arrow::array::{Array, AsArray, BinaryArray, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema};
use lance_nd::internal::row::{NullRow, decode_batch, encode_mixed};
use lance_nd::nd::{GLOBAL_ATTRS, value_type};
use lance_nd::table::names::{RESTORE, is_hidden};
use lance_nd::{Error, Result};

use super::PyNdRecordBatch;

impl PyNdRecordBatch {
    /// Whether it is large enough to have an array from `NdArray._view_numpy`.
    pub(crate) fn may_be_a_view(&self) -> bool {
        self.row.used_bytes() >= super::numpy::VIEW_BYTES
    }
}

/// Batches for `Writer::write_annotated`, with the rows in order.
pub(crate) fn encode(rows: &[PyNdRecordBatch]) -> Result<Vec<RecordBatch>> {
    let datasets: Vec<_> = rows.iter().map(|row| &row.row).collect();
    let mut variables = datasets.iter().flat_map(|row| row.variables());
    if let Some((name, _)) = variables.find(|(name, _)| *name == GLOBAL_ATTRS || is_hidden(name)) {
        return Err(Error::SchemaMismatch(format!(
            "the variable name '{name}' is reserved; rename the variable"
        )));
    }
    let mut start = 0;
    let batches = encode_mixed(&datasets)?.into_iter().map(|batch| {
        let own = &rows[start..][..batch.num_rows()];
        start += own.len();
        with_records(batch, own)
    });
    batches.collect()
}

fn with_records(batch: RecordBatch, rows: &[PyNdRecordBatch]) -> Result<RecordBatch> {
    if rows.iter().all(|row| row.record.is_none()) {
        return Ok(batch);
    }
    let records: BinaryArray = rows.iter().map(|row| row.record.as_deref()).collect();
    let (schema, mut columns, _) = batch.into_parts();
    let mut fields = schema.fields().to_vec();
    fields.push(Arc::new(Field::new(RESTORE, DataType::Binary, true)));
    columns.push(Arc::new(records));
    Ok(RecordBatch::try_new(
        Arc::new(Schema::new(fields)),
        columns,
    )?)
}

/// The datasets in a batch from a scan or a query.
pub(crate) fn decode(batch: &RecordBatch) -> Result<Vec<PyNdRecordBatch>> {
    let fields = batch.schema_ref().fields();
    let is_extra = |field: &Field| {
        let is_key = field.name().trim_matches('_') == "key" && field.name().starts_with('_');
        is_hidden(field.name()) || (is_key && value_type(field.data_type()).is_none())
    };
    let visible: Vec<_> = (0..fields.len())
        .filter(|&i| !is_extra(&fields[i]))
        .collect();
    let records = batch.column_by_name(RESTORE).map(|records| {
        records.as_binary_opt::<i32>().ok_or_else(|| {
            Error::InvalidTable(format!("column '{RESTORE}' does not hold binary records"))
        })
    });
    let records = records.transpose()?;
    let rows = decode_batch(&batch.project(&visible)?, NullRow::Absent)?;
    let rows = rows.into_iter().enumerate().map(|(index, row)| {
        let records = records.filter(|records| records.is_valid(index));
        let record = records.map(|records| records.value(index).into());
        PyNdRecordBatch { row, record }
    });
    Ok(rows.collect())
}
