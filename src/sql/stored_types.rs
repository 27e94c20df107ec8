//! The types in which a table holds the results of a query.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields};

/// Replaces the encodings that DataFusion picks for speed, such as string views, with plain types.
/// No value changes.
pub(crate) fn stored_type(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Utf8View => DataType::Utf8,
        DataType::BinaryView => DataType::Binary,
        DataType::Dictionary(_, values) => stored_type(values),
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            DataType::new_list(stored_type(item.data_type()), true)
        }
        other => other.clone(),
    }
}

/// The same for attributes, which are always nullable.
pub(crate) fn stored_fields(attrs: &Fields) -> Fields {
    let stored = |attr: &Arc<Field>| Field::new(attr.name(), stored_type(attr.data_type()), true);
    attrs.iter().map(stored).collect()
}
