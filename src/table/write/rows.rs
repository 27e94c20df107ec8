//! Rows as the batches that [`Writer::write_annotated`](super::Writer::write_annotated) takes.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, RecordBatch, StringArray};
use arrow::datatypes::{Field, Schema};

use crate::nd::convert::Row;
use crate::nd::row::encode_mixed;
use crate::nd::{GLOBAL_ATTRS, batch_of};
use crate::table::schema::names::{KEY, RESTORE, SOURCE, is_hidden};
use crate::{Error, Result};

/// The rows in order, with their records.
pub fn batches_of(rows: &[Row]) -> Result<Vec<RecordBatch>> {
    let datasets: Vec<_> = rows.iter().map(|row| &row.data).collect();
    let mut variables = datasets.iter().flat_map(|row| row.variables());
    if let Some((name, _)) = variables.find(|(name, _)| *name == GLOBAL_ATTRS || is_hidden(name)) {
        return Err(Error::SchemaMismatch(format!(
            "the variable name '{name}' is reserved; rename the variable"
        )));
    }
    annotate(encode_mixed(&datasets)?, rows, |rows| {
        let records: BinaryArray = rows.iter().map(|row| row.record.as_deref()).collect();
        let has_any = rows.iter().any(|row| row.record.is_some());
        Vec::from_iter(has_any.then(|| (RESTORE, Arc::new(records) as ArrayRef)))
    })
}

/// Adds the key and the source, which `origins` has for each row of all batches.
#[cfg(feature = "netcdf")]
pub(crate) fn with_origins(
    batches: Vec<RecordBatch>,
    origins: &[(String, String)],
) -> Result<Vec<RecordBatch>> {
    annotate(batches, origins, |origins| {
        let keys = StringArray::from_iter_values(origins.iter().map(|(key, _)| key));
        let sources = StringArray::from_iter_values(origins.iter().map(|(_, source)| source));
        vec![(KEY, Arc::new(keys)), (SOURCE, Arc::new(sources))]
    })
}

/// Adds one key and source to all rows.
pub fn with_origin(
    batches: Vec<RecordBatch>,
    key: &str,
    source: Option<&str>,
) -> Result<Vec<RecordBatch>> {
    let rows = vec![(); batches.iter().map(RecordBatch::num_rows).sum()];
    annotate(batches, &rows, |rows| {
        let column = |text| Arc::new(StringArray::from(vec![text; rows.len()])) as ArrayRef;
        vec![(KEY, column(Some(key))), (SOURCE, column(source))]
    })
}

/// Adds to each batch the `columns` of its rows' entries.
fn annotate<T>(
    batches: Vec<RecordBatch>,
    mut entries: &[T],
    columns: impl Fn(&[T]) -> Vec<(&'static str, ArrayRef)>,
) -> Result<Vec<RecordBatch>> {
    let annotated = batches.into_iter().map(|batch| {
        let (schema, mut arrays, rows) = batch.into_parts();
        let mut fields = schema.fields().to_vec();
        for (name, array) in columns(entries.split_off(..rows).unwrap_or_default()) {
            fields.push(Arc::new(Field::new(name, array.data_type().clone(), true)));
            arrays.push(array);
        }
        batch_of(Arc::new(Schema::new(fields)), arrays, rows)
    });
    annotated.collect()
}
