//! Control characters as visible text, so that what a file holds cannot steer the terminal.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use arrow::datatypes::{Field, Schema, SchemaRef};
use arrow::util::display::{ArrayFormatter, FormatOptions};

use crate::Result;
use crate::error::{is_unprintable, printable};

/// The column as it would be printed, after `escape`. One that has nothing to escape keeps its type.
pub(super) fn visible_values(
    column: &ArrayRef,
    format: &FormatOptions,
    escape: fn(&str) -> String,
) -> Result<ArrayRef> {
    if column.data_type().is_primitive() {
        return Ok(Arc::clone(column));
    }
    let formatter = ArrayFormatter::try_new(column, format)?;
    let texts = (0..column.len()).map(|row| formatter.value(row).try_to_string());
    let texts: Vec<_> = texts
        .map(|text| text.unwrap_or_else(|error| format!("ERROR: {error}")))
        .collect();
    Ok(
        match texts.iter().any(|text| text.contains(is_unprintable)) {
            true => Arc::new(StringArray::from_iter_values(
                texts.iter().map(|text| escape(text)),
            )),
            false => Arc::clone(column),
        },
    )
}

pub(super) fn visible_names(schema: &Schema) -> SchemaRef {
    let rename = |field: &Field| field.clone().with_name(printable(field.name()));
    let fields: Vec<_> = schema.fields().iter().map(|field| rename(field)).collect();
    Arc::new(Schema::new(fields))
}
