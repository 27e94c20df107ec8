//! Attributes that are numbers in some datasets and text in others.

use std::cell::LazyCell;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema};

use crate::nd::convert::spells_numerals;
use crate::nd::{ATTRS, GLOBAL_ATTRS, Numeral, item_type};
use crate::table::schema::names::RESTORE;
use crate::table::schema::{ColumnMarks, MergedSchema, attrs_of};

/// The values of each attribute in a column, in the order of [`attrs_of`].
pub(super) fn attribute_values<'a>(field: &Field, column: &'a ArrayRef) -> &'a [ArrayRef] {
    let attrs = match field.name() == GLOBAL_ATTRS {
        true => Some(column),
        false => column
            .as_struct_opt()
            .and_then(|it| it.column_by_name(ATTRS)),
    };
    attrs.map_or(&[], |attrs| attrs.as_struct().columns())
}

/// The attributes of an admitted batch that could become numbers, and still be given back.
pub(super) fn numerals(batch: &RecordBatch) -> ColumnMarks {
    let mut marks = ColumnMarks::new();
    let Some(records) = batch.column_by_name(RESTORE) else {
        return marks;
    };
    let records = records.as_binary::<i32>().iter();
    let spelled =
        LazyCell::new(|| Vec::from_iter(records.map(|it| it.is_some_and(spells_numerals))));
    for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        for (attr, values) in attrs_of(field).iter().zip(attribute_values(field, column)) {
            if let Some(numeral) = Numeral::of_attribute(attr.name(), values)
                && (0..values.len()).all(|row| values.is_null(row) || spelled[row])
            {
                let marks = marks.entry(field.name().clone()).or_default();
                marks.numerals.insert(attr.name().clone(), numeral);
            }
        }
    }
    marks
}

/// The columns and keys of the attributes that are numbers in `schema` or in `before`, but text
/// `after` those columns have absorbed it.
pub fn attributes_as_text(
    schema: &Schema,
    before: &MergedSchema,
    after: &MergedSchema,
) -> Vec<(String, String)> {
    let is_numbers = |attr: &Field| item_type(attr.data_type()).is_numeric();
    let mut found = Vec::new();
    for field in schema.fields() {
        let Some((old, new)) = before.get(field.name()).zip(after.get(field.name())) else {
            continue;
        };
        let (old, new) = (attrs_of(old), attrs_of(new));
        for attr in &attrs_of(field) {
            if old
                .find(attr.name())
                .is_some_and(|(_, it)| is_numbers(it) || is_numbers(attr))
                && new
                    .find(attr.name())
                    .is_some_and(|(_, it)| *it.data_type() == DataType::Utf8)
            {
                found.push((field.name().clone(), attr.name().clone()));
            }
        }
    }
    found
}

/// An attribute as a note names it.
pub fn attribute_name(column: &str, key: &str) -> String {
    match column {
        GLOBAL_ATTRS => key.into(),
        _ => format!("{column}.{key}"),
    }
}
