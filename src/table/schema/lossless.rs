//! Finds values that a wider type would change, which lossless casting refuses.

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::DataType;

use super::merged::MergedSchema;
use crate::nd::{self, VALUES, type_name};
use crate::{Error, Result};

/// The error for values that lossless casting cannot keep.
pub(crate) fn inexact(variable: &str, from: &DataType, to: &DataType) -> Error {
    Error::SchemaMismatch(format!(
        "variable '{variable}' would be stored as {}, which changes some {} values of this \
         dataset or of an earlier one, and lossless casting changes none; rename or drop the \
         variable before it is written",
        type_name(to),
        type_name(from)
    ))
}

/// Refuses a batch in which casting to the types of `columns` would change a variable's values.
pub(crate) fn check_exact(batch: &RecordBatch, columns: &MergedSchema) -> Result<()> {
    for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let values = column
            .as_struct_opt()
            .and_then(|parent| parent.column_by_name(VALUES));
        if let Some((values, to)) = values.zip(columns.value_type(field.name())) {
            let items = nd::used_items(values.as_list());
            if !nd::is_exact(&items, to) {
                return Err(inexact(field.name(), items.data_type(), to));
            }
        }
    }
    Ok(())
}
