//! Values that SQL sees as NULL, such as fills, while the record keeps them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array, UInt32Array};
use arrow::buffer::NullBuffer;
use arrow::compute::kernels::zip::zip;
use arrow::compute::{cast, filter, is_null, nullif, take};
use arrow::datatypes::{DataType, Int64Type};

use super::tagged::Tagged;
use crate::Result;

/// `values`, null also where they are not `valid`, and what stood at all those nulls: one value if
/// it is the same for all. A time is its number of ticks, and one that was missing the least.
pub(super) fn hide(values: &ArrayRef, valid: &NullBuffer) -> Result<(ArrayRef, Tagged)> {
    let nulls = NullBuffer::union(values.nulls(), Some(valid)).unwrap_or_else(|| valid.clone());
    let is_hidden = BooleanArray::from(!nulls.inner());
    let mut hidden = filter(values, &is_hidden)?;
    if hidden.data_type().is_temporal() {
        let ticks = cast(&hidden, &DataType::Int64)?;
        let ticks = ticks.as_primitive::<Int64Type>().iter();
        hidden = Arc::new(Int64Array::from_iter_values(
            ticks.map(|it| it.unwrap_or(i64::MIN)),
        ));
    }
    let rest = hidden.len().saturating_sub(1);
    if rest > 0 && hidden.slice(0, rest) == hidden.slice(1, rest) {
        hidden = hidden.slice(0, 1);
    }
    Ok((nullif(values, &is_hidden)?, Tagged::array(&hidden)))
}

/// The values that [`hide`] took, unless `hidden` belongs to others. Numbers that the table has
/// `rounded` stay in its type.
pub(super) fn reveal(stored: &ArrayRef, hidden: &Tagged, rounded: bool) -> Option<ArrayRef> {
    let hidden = hidden.numbers()?;
    if stored.data_type().is_temporal() {
        let ticks = fill(&cast(stored, &DataType::Int64).ok()?, &hidden)?;
        let ticks = ticks.as_primitive::<Int64Type>();
        let times = ticks.unary_opt::<_, Int64Type>(|it| (it != i64::MIN).then_some(it));
        return cast(&times, stored.data_type()).ok();
    }
    let original = cast(stored, hidden.data_type()).ok()?;
    match !rounded && cast(&original, stored.data_type()).ok()?.as_ref() == stored.as_ref() {
        true => fill(&original, &hidden),
        false => fill(stored, &cast(&hidden, stored.data_type()).ok()?),
    }
}

fn fill(values: &ArrayRef, hidden: &ArrayRef) -> Option<ArrayRef> {
    if hidden.len() != 1 && hidden.len() != values.null_count() {
        return None;
    }
    let is_hidden = is_null(values).ok()?;
    let mut numbers = (0..hidden.len() as u32).cycle();
    let places = is_hidden.values().iter();
    let places: UInt32Array = places.map(|is| is.then(|| numbers.next())?).collect();
    zip(&is_hidden, &take(hidden, &places, None).ok()?, values).ok()
}
