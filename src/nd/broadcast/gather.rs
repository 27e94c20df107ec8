//! Builds a column from the segments of a variable's values.

use std::iter::repeat_n;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, BooleanArray, BooleanBufferBuilder, Int64Array,
    PrimitiveArray, downcast_primitive_array,
};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::take;
use arrow::datatypes::{DataType, Float16Type, Float32Type, Float64Type};

use super::entries::entries_at;
use super::segments::Segment;
use super::text::repeated_text;
use crate::Result;
use crate::nd::any::bits_where;

/// The elements of `values` that `segments` name, as a plain array. One stretch is not copied.
pub(crate) fn gather(values: &dyn Array, segments: &[Segment]) -> Result<ArrayRef> {
    if let Some(dictionary) = values.as_any_dictionary_opt() {
        return entries_at(dictionary.values(), &gather(dictionary.keys(), segments)?);
    }
    if let [only] = segments
        && let (Some(start), 1) = (only.start, only.step)
    {
        return Ok(values.slice(start, only.len));
    }
    if let Some(text) = values.as_string_opt()
        && segments.iter().all(|it| it.step == 0 || it.len == 1)
        && let stretches = segments.iter().map(|it| (it.start, it.len))
        && let nulls = gather_nulls(text.nulls(), segments)
        && let Some(repeated) = repeated_text(text, stretches, length(segments), nulls)
    {
        return Ok(repeated);
    }
    Ok(downcast_primitive_array!(
        values => Arc::new(gather_primitive(values, segments)),
        DataType::Boolean => Arc::new(BooleanArray::new(
            gather_bits(Some(values.as_boolean().values()), segments),
            gather_nulls(values.nulls(), segments),
        )),
        _ => take(values, &positions(segments), None)?
    ))
}

/// The numbers of the elements that `segments` name.
pub(crate) fn positions(segments: &[Segment]) -> Int64Array {
    let mut positions = Vec::with_capacity(length(segments));
    for &Segment { start, step, len } in segments {
        let start = start.unwrap_or(0);
        positions.extend((0..len).map(|i| (start + i * step) as i64));
    }
    Int64Array::new(positions.into(), gather_nulls(None, segments))
}

/// Marks each NaN as null, and leaves the values where they are.
pub(crate) fn nan_to_null(array: ArrayRef) -> ArrayRef {
    fn masked<T: ArrowPrimitiveType>(
        array: ArrayRef,
        is_nan: impl Fn(T::Native) -> bool,
    ) -> ArrayRef {
        let floats = array.as_primitive::<T>();
        let numbers = NullBuffer::new(bits_where(floats.values(), |value| !is_nan(value)));
        if numbers.null_count() == 0 {
            return array;
        }
        let nulls = NullBuffer::union(floats.nulls(), Some(&numbers));
        Arc::new(PrimitiveArray::<T>::new(floats.values().clone(), nulls))
    }
    match array.data_type() {
        DataType::Float16 => masked::<Float16Type>(array, half::f16::is_nan),
        DataType::Float32 => masked::<Float32Type>(array, f32::is_nan),
        DataType::Float64 => masked::<Float64Type>(array, f64::is_nan),
        _ => array,
    }
}

fn length(segments: &[Segment]) -> usize {
    segments.iter().map(|segment| segment.len).sum()
}

fn gather_primitive<T: ArrowPrimitiveType>(
    array: &PrimitiveArray<T>,
    segments: &[Segment],
) -> PrimitiveArray<T> {
    let values: &[T::Native] = array.values();
    let mut gathered = Vec::with_capacity(length(segments));
    for &Segment { start, step, len } in segments {
        match (start, step) {
            (None, _) => gathered.extend(repeat_n(T::Native::default(), len)),
            (Some(start), _) if len == 1 => gathered.push(values[start]),
            (Some(start), 0) => gathered.extend(repeat_n(values[start], len)),
            (Some(start), 1) => gathered.extend_from_slice(&values[start..start + len]),
            (Some(start), _) => gathered.extend((0..len).map(|i| values[start + i * step])),
        }
    }
    let nulls = gather_nulls(array.nulls(), segments);
    PrimitiveArray::new(gathered.into(), nulls).with_data_type(array.data_type().clone())
}

fn gather_nulls(nulls: Option<&NullBuffer>, segments: &[Segment]) -> Option<NullBuffer> {
    let valid = nulls.filter(|nulls| nulls.null_count() > 0);
    if valid.is_none() && segments.iter().all(|segment| segment.start.is_some()) {
        return None;
    }
    Some(gather_bits(valid.map(NullBuffer::inner), segments).into())
}

/// Without `bits`, those of all elements are set. Where there is no element, none is.
fn gather_bits(bits: Option<&BooleanBuffer>, segments: &[Segment]) -> BooleanBuffer {
    let mut gathered = BooleanBufferBuilder::new(length(segments));
    for &Segment { start, step, len } in segments {
        match (start, bits, step) {
            (None, ..) => gathered.append_n(len, false),
            (_, None, _) => gathered.append_n(len, true),
            (Some(start), Some(bits), 0) => gathered.append_n(len, bits.value(start)),
            (Some(start), Some(bits), 1) => {
                let start = bits.offset() + start;
                gathered.append_packed_range(start..start + len, bits.values());
            }
            (Some(start), Some(bits), _) => {
                (0..len).for_each(|i| gathered.append(bits.value(start + i * step)));
            }
        }
    }
    gathered.finish()
}
