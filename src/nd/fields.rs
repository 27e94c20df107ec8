//! The Arrow fields of the nd-arrow encoding, version 1.

use std::collections::HashMap;

use arrow::datatypes::{DataType, Field, Fields};

use crate::{Error, Result};

/// The child of a variable that holds its values, flat and in C order.
pub const VALUES: &str = "values";
/// The child of a variable that holds the names of its dimensions.
pub const DIM_NAMES: &str = "dim_names";
/// The child of a variable that holds the sizes of its dimensions.
pub const DIM_SIZES: &str = "dim_sizes";
/// The child of a variable that holds its attributes. It is left out when there are none.
pub const ATTRS: &str = "attrs";
/// The column that holds the attributes of a dataset.
pub const GLOBAL_ATTRS: &str = "__global_attrs__";

const EXTENSION_NAME: &str = "ARROW:extension:name";
const EXTENSION_METADATA: &str = "ARROW:extension:metadata";
const VARIABLE_EXTENSION: &str = "nd_arrow.array";
const GLOBAL_ATTRS_EXTENSION: &str = "nd_arrow.global_attributes";

fn extension(name: &str) -> HashMap<String, String> {
    HashMap::from([
        (EXTENSION_NAME.into(), name.into()),
        (EXTENSION_METADATA.into(), r#"{"version":1}"#.into()),
    ])
}

/// The list type of values and of array attributes.
pub(crate) fn list_of(item: DataType) -> DataType {
    DataType::new_list(item, true)
}

/// The field of a variable whose values have `value_type`, with one child of `attrs` per key.
pub fn variable_field(name: impl Into<String>, value_type: DataType, attrs: Fields) -> Field {
    let mut children = vec![
        Field::new(VALUES, list_of(value_type), false),
        Field::new(DIM_NAMES, DataType::new_list(DataType::Utf8, false), false),
        Field::new(
            DIM_SIZES,
            DataType::new_list(DataType::UInt32, false),
            false,
        ),
    ];
    if !attrs.is_empty() {
        children.push(Field::new_struct(ATTRS, attrs, false));
    }
    Field::new_struct(name, children, true).with_metadata(extension(VARIABLE_EXTENSION))
}

/// The field of the global attributes, with one child per key. It is nullable, as in a table.
pub fn global_attrs_field(attrs: Fields) -> Field {
    Field::new_struct(GLOBAL_ATTRS, attrs, true).with_metadata(extension(GLOBAL_ATTRS_EXTENSION))
}

/// Whether the field is marked as a variable.
pub fn is_variable(field: &Field) -> bool {
    field.extension_type_name() == Some(VARIABLE_EXTENSION)
}

fn child<'a>(data_type: &'a DataType, name: &str) -> Option<&'a DataType> {
    match data_type {
        DataType::Struct(children) => children.find(name).map(|(_, field)| field.data_type()),
        _ => None,
    }
}

/// The type of the values in a variable's struct.
pub fn value_type(data_type: &DataType) -> Option<&DataType> {
    match child(data_type, VALUES)? {
        DataType::List(item) => Some(item.data_type()),
        _ => None,
    }
}

/// The attribute keys in a variable's struct.
pub fn attr_fields(data_type: &DataType) -> Fields {
    match child(data_type, ATTRS) {
        Some(DataType::Struct(attrs)) => attrs.clone(),
        _ => Fields::empty(),
    }
}

/// Refuses a field that declares another version of the encoding.
pub(crate) fn check_extension(field: &Field) -> Result<()> {
    let text = field.extension_type_metadata().unwrap_or_default();
    if text.is_empty() || text == r#"{"version":1}"# {
        return Ok(());
    }
    match serde_json::from_str::<serde_json::Map<_, _>>(text) {
        Ok(map) if map.get("version").is_none_or(|version| version == 1) => Ok(()),
        _ => Err(Error::Format(format!(
            "column '{}' declares the nd-arrow metadata {text}, but only version 1 is supported",
            field.name()
        ))),
    }
}
