//! The smallest and the largest value of each row.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, ListArray, PrimitiveArray, UInt32Array,
};
use arrow::compute::take;
use arrow::datatypes::{ArrowNativeTypeOp, DataType};
use arrow::downcast_primitive_array;

use super::column::item_range;
use crate::{Error, Result};

/// Whether [`bounds`] accepts values of this type, which is also whether they have stats.
pub(crate) fn has_bounds(value_type: &DataType) -> bool {
    value_type.is_integer()
        || value_type.is_floating()
        || value_type.is_string()
        || (value_type.is_temporal() && !matches!(value_type, DataType::Interval(_)))
}

/// The minimum and the maximum of each row, or nulls for a row in which no value counts.
///
/// Null and NaN do not count. A zero minimum is -0.0 and a zero maximum is +0.0, so that the
/// bounds hold under IEEE rules and under Arrow's total order alike.
pub(crate) fn bounds(list: &ListArray) -> Result<(ArrayRef, ArrayRef)> {
    let items = list.values().as_ref();
    downcast_primitive_array!(
        items => Ok(number_bounds(list, items)),
        DataType::Utf8 => {
            let text = items.as_string::<i32>();
            text_bounds(list, |index| text.value(index))
        }
        DataType::LargeUtf8 => {
            let text = items.as_string::<i64>();
            text_bounds(list, |index| text.value(index))
        }
        DataType::Utf8View => {
            let text = items.as_string_view();
            text_bounds(list, |index| text.value(index))
        }
        other => Err(Error::InvalidArgument(format!("{other} values have no minimum or maximum")))
    )
}

fn number_bounds<T: ArrowPrimitiveType>(
    list: &ListArray,
    items: &PrimitiveArray<T>,
) -> (ArrayRef, ArrayRef) {
    let nulls = items.nulls().filter(|nulls| nulls.null_count() > 0);
    let zero = T::Native::ZERO;
    let (low, high): (Vec<_>, Vec<_>) = (0..list.len())
        .map(|row| {
            let range = item_range(list, row);
            let values = &items.values()[range.clone()];
            let found = match nulls {
                _ if list.is_null(row) => None,
                None => extremes(values),
                Some(nulls) => (nulls.slice(range.start, range.len()).valid_slices())
                    .filter_map(|(start, end)| extremes(&values[start..end]))
                    .reduce(|a, b| (smaller(a.0, b.0), larger(a.1, b.1))),
            };
            found
                .map(|(low, high)| {
                    let low = if low == zero {
                        zero.neg_wrapping()
                    } else {
                        low
                    };
                    (low, if high == zero { zero } else { high })
                })
                .unzip()
        })
        .unzip();
    let array = |bounds: Vec<Option<T::Native>>| -> ArrayRef {
        Arc::new(PrimitiveArray::<T>::from_iter(bounds).with_data_type(items.data_type().clone()))
    };
    (array(low), array(high))
}

fn smaller<T: PartialOrd>(best: T, value: T) -> T {
    if value < best { value } else { best }
}

fn larger<T: PartialOrd>(best: T, value: T) -> T {
    if value > best { value } else { best }
}

/// Independent lanes let the compiler use vector instructions. NaN loses every comparison.
fn extremes<T: PartialOrd + Copy>(values: &[T]) -> Option<(T, T)> {
    const LANES: usize = 16;
    let first = *values.iter().find(|v| v.partial_cmp(v).is_some())?;
    let (chunks, rest) = values.as_chunks::<LANES>();
    let (mut low, mut high) = (first, first);
    if !chunks.is_empty() {
        let (mut lows, mut highs) = ([first; LANES], [first; LANES]);
        for chunk in chunks {
            for lane in 0..LANES {
                lows[lane] = smaller(lows[lane], chunk[lane]);
                highs[lane] = larger(highs[lane], chunk[lane]);
            }
        }
        low = lows.into_iter().fold(low, smaller);
        high = highs.into_iter().fold(high, larger);
    }
    let rest = rest.iter().copied();
    Some((rest.clone().fold(low, smaller), rest.fold(high, larger)))
}

fn text_bounds<'a>(
    list: &ListArray,
    text: impl Fn(usize) -> &'a str,
) -> Result<(ArrayRef, ArrayRef)> {
    let items = list.values();
    let nulls = items.nulls();
    // Flags of one letter are the usual text, and the first byte settles them without a call.
    let less = |a: &[u8], b: &[u8]| match (a.first(), b.first()) {
        (Some(x), Some(y)) if x != y => x < y,
        _ => b.len() > a.len().min(1) && a < b,
    };
    let (low, high): (Vec<_>, Vec<_>) = (0..list.len())
        .map(|row| {
            let mut values = item_range(list, row)
                .filter(|&index| nulls.is_none_or(|nulls| nulls.is_valid(index)))
                .map(|index| (text(index).as_bytes(), index as u32));
            let first = values.next().filter(|_| list.is_valid(row));
            first
                .map(|first| {
                    let (mut low, mut high) = (first, first);
                    for value in values {
                        if less(value.0, low.0) {
                            low = value;
                        } else if less(high.0, value.0) {
                            high = value;
                        }
                    }
                    (low.1, high.1)
                })
                .unzip()
        })
        .unzip();
    let pick = |indices: Vec<Option<u32>>| take(items, &UInt32Array::from(indices), None);
    Ok((pick(low)?, pick(high)?))
}

#[cfg(test)]
mod tests {
    use arrow::array::{ListBuilder, StringBuilder};
    use arrow::datatypes::Float32Type;

    use super::*;

    #[test]
    fn nan_and_null_do_not_count_and_zeros_are_signed() {
        let long = (0..40).map(|i| Some(if i % 3 == 0 { f32::NAN } else { i as f32 }));
        let list = ListArray::from_iter_primitive::<Float32Type, _, _>([
            Some(vec![Some(f32::NAN), Some(2.0), None, Some(-1.0)]),
            Some(vec![Some(f32::NAN), None]),
            Some(vec![Some(0.0)]),
            Some(long.collect()),
            None,
        ]);
        let (low, high) = bounds(&list).unwrap();
        let show = |array: &ArrayRef| {
            let values: Vec<_> = array.as_primitive::<Float32Type>().iter().collect();
            format!("{values:?}")
        };
        assert_eq!(
            show(&low),
            "[Some(-1.0), None, Some(-0.0), Some(1.0), None]"
        );
        assert_eq!(
            show(&high),
            "[Some(2.0), None, Some(0.0), Some(38.0), None]"
        );
    }

    #[test]
    fn text_orders_by_bytes() {
        let words = ["", "a", "ab", "b", "ba", "é"];
        let mut list = ListBuilder::new(StringBuilder::new());
        let pairs: Vec<_> = (words.iter().flat_map(|a| words.map(|b| (*a, b)))).collect();
        for (a, b) in &pairs {
            list.append_value([Some(a), None, Some(b)]);
        }
        let (low, high) = bounds(&list.finish()).unwrap();
        for (row, (a, b)) in pairs.into_iter().enumerate() {
            assert_eq!(low.as_string::<i32>().value(row), a.min(b));
            assert_eq!(high.as_string::<i32>().value(row), a.max(b));
        }
    }
}
