//! An executor expands the dictionaries of a result as it sends it, while the client's plan still
//! announces them. A reader that trusts the plan would misread the buffers.

use arrow::array::RecordBatch;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::SchemaRef;
use datafusion::common::Result;

pub(super) fn with_types_of(schema: &SchemaRef, batch: RecordBatch) -> Result<RecordBatch> {
    let types = schema.fields().iter().map(|field| field.data_type());
    let columns = batch.columns().iter().zip(types);
    if (columns.clone()).all(|(column, wanted)| column.data_type().equals_datatype(wanted)) {
        return Ok(batch);
    }
    let strict = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    let columns = columns.map(|(column, wanted)| cast_with_options(column, wanted, &strict));
    Ok(RecordBatch::try_new(
        schema.clone(),
        columns.collect::<Result<_, _>>()?,
    )?)
}
