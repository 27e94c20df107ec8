//! Casts values and attributes, once a casting rule has chosen the type.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float16Array, ListArray};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{CastOptions, cast, cast_with_options, filter, is_not_null};
use arrow::datatypes::{DataType, FieldRef, Float64Type};
use half::f16;

use super::column::used_items;
use super::numeral::trimmed;
use super::text;
use crate::Result;

/// The same lists with other items, which `change` makes from the items in use.
fn map_items(
    list: &ListArray,
    item: &FieldRef,
    change: impl FnOnce(ArrayRef) -> Result<ArrayRef>,
) -> Result<ListArray> {
    let offsets = match list.offsets()[0] {
        0 => list.offsets().clone(),
        first => OffsetBuffer::new(list.offsets().iter().map(|end| end - first).collect()),
    };
    let items = change(used_items(list))?;
    let nulls = list.nulls().cloned();
    Ok(ListArray::try_new(item.clone(), offsets, items, nulls)?)
}

/// Casts a list of values, or an attribute. An integer that does not fit is an error, a single
/// value can become a list, and anything can become text.
pub(crate) fn cast_leaf(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    match (array.data_type(), to) {
        (from, to) if from == to => Ok(array.clone()),
        (DataType::List(_), DataType::List(item)) => {
            let change = |items| cast_leaf(&items, item.data_type());
            Ok(Arc::new(map_items(array.as_list(), item, change)?))
        }
        (DataType::Dictionary(_, values), to) => cast_leaf(&cast(array, values)?, to),
        (from, DataType::List(item)) if !from.is_nested() => {
            let lengths = (0..array.len()).map(|row| array.is_valid(row).into());
            let items = cast_leaf(&filter(array, &is_not_null(array)?)?, item.data_type())?;
            let (offsets, nulls) = (OffsetBuffer::from_lengths(lengths), array.nulls().cloned());
            Ok(Arc::new(ListArray::try_new(
                item.clone(),
                offsets,
                items,
                nulls,
            )?))
        }
        (DataType::Utf8, to) if to.is_numeric() => strictly(&trimmed(array.as_string()), to),
        (from, to) if to.is_string() && !from.is_string() => {
            Ok(cast(&text::to_text(array.as_ref())?, to)?)
        }
        (from, DataType::Float16) if from.is_numeric() || *from == DataType::Boolean => {
            // Arrow goes through float32, which rounds twice.
            let wide = cast(array, &DataType::Float64)?;
            let halves: Float16Array = wide.as_primitive::<Float64Type>().unary(f16::from_f64);
            Ok(Arc::new(halves))
        }
        _ => strictly(array, to),
    }
}

fn strictly(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let strict = CastOptions {
        safe: false,
        ..Default::default()
    };
    Ok(cast_with_options(array, to, &strict)?)
}

/// Whether some values of this type can change in a widening.
pub(crate) fn widening_can_round(from: &DataType) -> bool {
    matches!(from, DataType::Int64 | DataType::UInt64) || from.is_temporal()
}

/// Whether a widening to `to` keeps each of `values`.
pub(crate) fn is_exact(values: &ArrayRef, to: &DataType) -> bool {
    let from = values.data_type();
    if from == to || !widening_can_round(from) {
        return true;
    }
    let back = cast_leaf(values, to).and_then(|there| cast_leaf(&there, from));
    back.is_ok_and(|back| back.as_ref() == values.as_ref())
}

#[cfg(test)]
mod tests {
    use arrow::array::{Int64Array, TimestampNanosecondArray};
    use arrow::datatypes::TimeUnit;

    use super::*;

    #[test]
    fn exactness_is_judged_by_value() {
        let ints = |value: i64| -> ArrayRef { Arc::new(Int64Array::from(vec![None, Some(value)])) };
        assert!(is_exact(&ints(1 << 60), &DataType::Float64));
        assert!(!is_exact(&ints((1 << 53) + 1), &DataType::Float64));
        assert!(!is_exact(&ints(i64::MAX), &DataType::Float64));
        let micros = DataType::Timestamp(TimeUnit::Microsecond, None);
        let time = |nanos| -> ArrayRef { Arc::new(TimestampNanosecondArray::from(vec![nanos])) };
        assert!(is_exact(&time(-2000), &micros));
        assert!(!is_exact(&time(-2001), &micros));
    }

    #[test]
    fn an_integer_that_does_not_fit_is_an_error() {
        let values: ArrayRef = Arc::new(Int64Array::from(vec![128]));
        assert!(cast_leaf(&values, &DataType::Int8).is_err());
    }
}
