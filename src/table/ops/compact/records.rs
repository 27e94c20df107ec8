//! Makes the records that a table holds ready to be compressed together.
//!
//! A record is a version byte and a zlib stream. Earlier releases deflated each on its own, which
//! hides from a page's compressor how alike they are. A stream of stored blocks means the same.

use std::sync::Arc;

use arrow::array::{AsArray, BinaryArray, RecordBatch};

use crate::Result;
use crate::nd::{batch_of, convert};
use crate::table::schema::names;

/// `batch` with its records inflated. One that cannot be read stays as it is.
pub(crate) fn inflated(batch: RecordBatch) -> Result<RecordBatch> {
    let found = batch.schema_ref().column_with_name(names::RESTORE);
    let found = found.and_then(|(at, _)| Some((at, batch.column(at).as_binary_opt::<i32>()?)));
    let Some((position, records)) = found else {
        return Ok(batch);
    };
    let inflate = |record: &[u8]| convert::inflated(record).unwrap_or_else(|| record.to_vec());
    let records: BinaryArray = records.iter().map(|record| record.map(inflate)).collect();
    let mut columns = batch.columns().to_vec();
    columns[position] = Arc::new(records);
    batch_of(batch.schema(), columns, batch.num_rows())
}
