//! Compares a file that was just written with the rows that went into it.

use arrow::array::RecordBatch;
use lance_core::datatypes::Schema as LanceSchema;
use lance_table::format::DataFile;

use super::file::{FileLeaves, project, read_files};
use super::footer::Access;
use super::ranges::{BATCH_BYTES, BATCH_ROWS, cut};
use super::reads::Reads;
use crate::nd::row_bytes;
use crate::table::store::Store;
use crate::{Error, Result};

/// Has Lance read `file` from storage, and fails unless it holds exactly `batches`. `stored` has their
/// columns in the same order, with the ids of the file's leaves.
pub(crate) async fn read_back(
    store: &Store,
    file: &DataFile,
    stored: &LanceSchema,
    batches: &[RecordBatch],
) -> Result<()> {
    let differs = |what: &str| {
        Error::Internal(format!(
            "table '{}': '{what}' does not read back from a new file as it was written, so \
             nothing was changed. Report this as a fault in lance-nd",
            store.location
        ))
    };
    let Some(schema) = batches.first().map(RecordBatch::schema) else {
        return Ok(());
    };
    let columns = schema.fields().iter().zip(&stored.fields);
    let projection = project(file, columns.collect()).ok_or_else(|| differs(&file.path))?;
    let access = Access {
        store,
        reads: &Reads::by_lance(),
        is_thorough: true,
    };
    let rows = batches.iter().map(RecordBatch::num_rows).sum();
    let part = [FileLeaves::open(access, file, Some(rows), projection).await?];
    let mut first = 0;
    for batch in batches {
        let (all, weights) = (first..first + batch.num_rows() as u64, row_bytes(batch));
        for (rows, _) in cut(
            std::slice::from_ref(&all),
            &weights,
            BATCH_ROWS,
            BATCH_BYTES as u64,
        ) {
            let found = read_files(&part, &schema, &rows).await?;
            let written = batch.slice((rows[0].start - first) as usize, found.num_rows());
            let mut pairs = found.columns().iter().zip(written.columns());
            if let Some(column) = pairs.position(|(found, written)| found != written) {
                return Err(differs(schema.field(column).name()));
            }
        }
        first = all.end;
    }
    Ok(())
}
