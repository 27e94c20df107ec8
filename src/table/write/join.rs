//! Joins batches that hold different leaves.

use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread::{available_parallelism, scope};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::concat_batches;
use arrow::datatypes::{FieldRef, Schema, SchemaRef};

use crate::Result;
use crate::table::fit::{batch_of, fit};
use crate::table::runtime;

/// The least pieces of columns that are worth a thread.
const PIECES_PER_THREAD: usize = 500;

/// One batch of `schema` with the rows of all. Many small datasets are tens of thousands of tiny
/// arrays, so threads share the columns, and another frees the input.
pub(super) fn join(batches: Vec<RecordBatch>, schema: &SchemaRef) -> Result<RecordBatch> {
    let fields = schema.fields();
    let threads = match fields.len() * batches.len() / PIECES_PER_THREAD {
        0 | 1 => return concatenate(&batches, schema),
        useful => available_parallelism().map_or(1, |cores| useful.min(cores.get())),
    };
    let some = |fields: &[FieldRef]| concatenate(&batches, &Arc::new(Schema::new(fields.to_vec())));
    let parts = scope(|scope| {
        let shares = fields.chunks(fields.len().div_ceil(threads));
        let workers: Vec<_> = shares
            .map(|share| scope.spawn(move || some(share)))
            .collect();
        let parts = workers.into_iter().map(|worker| worker.join());
        parts
            .map(|part| part.unwrap_or_else(|panic| resume_unwind(panic)))
            .collect::<Result<Vec<_>>>()
    })?;
    let columns = parts.iter().flat_map(RecordBatch::columns);
    let columns: Vec<ArrayRef> = columns.cloned().collect();
    runtime::handle()?.spawn_blocking(move || drop(batches));
    batch_of(schema.clone(), columns, parts[0].num_rows())
}

fn concatenate(batches: &[RecordBatch], schema: &SchemaRef) -> Result<RecordBatch> {
    let fitted = batches
        .chunks(1)
        .map(|one| fit(one, schema, one[0].num_rows()));
    Ok(concat_batches(
        schema,
        &fitted.collect::<Result<Vec<_>>>()?,
    )?)
}
