//! A line of text for an nd value, in place of its thousands of numbers.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::datatypes::DataType;
use arrow::util::display::{ArrayFormatter, FormatOptions};

use crate::Result;
use crate::nd::{self, Column};

/// `Float32 (time: 2, depth: 50)` for an array, and `Float64 52.5` for a scalar.
/// Columns of other types stay as they are.
pub(super) fn summarize(array: &ArrayRef) -> Result<ArrayRef> {
    let (Some(value_type), Ok(column)) = (nd::value_type(array.data_type()), Column::new(array))
    else {
        return Ok(Arc::clone(array));
    };
    let options = FormatOptions::default().with_null("NULL");
    let values = ArrayFormatter::try_new(column.values.values(), &options)?;
    let summary = |row| {
        let cells = nd::item_range(column.values, row);
        if column.sizes(row).is_empty() && cells.len() == 1 {
            return Ok(format!(
                "{value_type} {}",
                values.value(cells.start).try_to_string()?
            ));
        }
        let dims = column.names(row).zip(column.sizes(row));
        let dims: Vec<_> = dims.map(|(name, size)| format!("{name}: {size}")).collect();
        Ok(format!("{value_type} ({})", dims.join(", ")))
    };
    let rows = (0..array.len()).map(|row| column.is_present(row).then(|| summary(row)).transpose());
    Ok(Arc::new(rows.collect::<Result<StringArray>>()?))
}

/// In the result of `DESCRIBE`, `nd Float32, attrs: units` for the struct of a variable.
pub(super) fn shorten_types(array: &ArrayRef) -> Result<ArrayRef> {
    let Some(texts) = array.as_string_opt::<i32>() else {
        return Ok(Arc::clone(array));
    };
    let short = |text: &str| {
        let data_type: DataType = text.parse().ok()?;
        let (values, attrs) = (nd::value_type(&data_type)?, nd::attr_fields(&data_type));
        let keys: Vec<_> = attrs.iter().map(|attr| attr.name().as_str()).collect();
        Some(match keys.is_empty() {
            true => format!("nd {values}"),
            false => format!("nd {values}, attrs: {}", keys.join(", ")),
        })
    };
    let texts = texts
        .iter()
        .map(|text| text.map(|text| short(text).unwrap_or(text.into())));
    Ok(Arc::new(texts.collect::<StringArray>()))
}
