//! The text form of an attribute whose key holds unlike types. It can be parsed back exactly.

use arrow::array::{Array, AsArray, StringArray};
use arrow::datatypes::{DataType, Float16Type, Float32Type, Float64Type};
use arrow::util::display::array_value_to_string;

use crate::Result;

/// Numbers as their shortest exact decimals, times in ISO 8601, and arrays as JSON.
pub(super) fn to_text(array: &dyn Array) -> Result<StringArray> {
    (0..array.len())
        .map(|row| array.is_valid(row).then(|| text(array, row)).transpose())
        .collect()
}

fn text(array: &dyn Array, row: usize) -> Result<String> {
    let float = match array.data_type() {
        DataType::Float16 => {
            let value = array.as_primitive::<Float16Type>().value(row);
            format!("{:?}", value.to_f32())
        }
        DataType::Float32 => format!("{:?}", array.as_primitive::<Float32Type>().value(row)),
        DataType::Float64 => format!("{:?}", array.as_primitive::<Float64Type>().value(row)),
        DataType::List(_) => return json(array.as_list::<i32>().value(row).as_ref()),
        _ => return Ok(array_value_to_string(array, row)?),
    };
    Ok(float.replace("inf", "Infinity"))
}

fn json(items: &dyn Array) -> Result<String> {
    let item_type = items.data_type();
    let bare = item_type.is_numeric() || matches!(item_type, DataType::Boolean | DataType::List(_));
    let parts = (0..items.len()).map(|index| match items.is_valid(index) {
        false => Ok("null".into()),
        true if bare => text(items, index),
        true => Ok(serde_json::Value::from(text(items, index)?).to_string()),
    });
    Ok(format!(
        "[{}]",
        parts.collect::<Result<Vec<_>>>()?.join(", ")
    ))
}

#[cfg(test)]
mod tests {
    use arrow::array::{ListArray, ListBuilder, StringBuilder};

    use super::*;

    #[test]
    fn arrays_become_json() {
        let floats = [0.1, f32::NAN, f32::NEG_INFINITY, 2.0].map(Some);
        let list = ListArray::from_iter_primitive::<Float32Type, _, _>([Some(floats), None]);
        let expected = StringArray::from(vec![Some("[0.1, NaN, -Infinity, 2.0]"), None]);
        assert_eq!(to_text(&list).unwrap(), expected);

        let mut words = ListBuilder::new(StringBuilder::new());
        words.append_value([Some("a\"b"), None]);
        let text = to_text(&words.finish()).unwrap();
        assert_eq!(text.value(0), r#"["a\"b", null]"#);
    }
}
