//! Datasets to and from the batches of a table, which carry each row's record in a hidden column.

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::Field;
use lance_nd::internal::batches_of;
use lance_nd::internal::convert::Row;
use lance_nd::internal::row::{NullRow, decode_batch};
use lance_nd::nd::value_type;
use lance_nd::table::names::{RESTORE, is_hidden};
use lance_nd::{Error, Result};

use super::PyNdRecordBatch;

impl PyNdRecordBatch {
    /// Whether it is large enough to have an array from `NdArray._view_numpy`.
    pub(crate) fn may_be_a_view(&self) -> bool {
        self.0.data.used_bytes() >= super::numpy::VIEW_BYTES
    }
}

/// Batches for `Writer::write_annotated`, with the rows in order.
pub(crate) fn encode(rows: Vec<PyNdRecordBatch>) -> Result<Vec<RecordBatch>> {
    batches_of(&Vec::from_iter(rows.into_iter().map(|row| row.0)))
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
    let rows = rows.into_iter().enumerate().map(|(index, data)| {
        let records = records.filter(|records| records.is_valid(index));
        let record = records.map(|records| records.value(index).into());
        PyNdRecordBatch(Row::new(data, record))
    });
    Ok(rows.collect())
}
