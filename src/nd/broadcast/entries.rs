//! Builds a column from codes and the entries that they name.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, BooleanArray, PrimitiveArray, StringArray,
    UInt32Array, downcast_primitive_array,
};
use arrow::buffer::NullBuffer;
use arrow::compute::{cast, take};
use arrow::datatypes::{ArrowNativeType, DataType, UInt8Type, UInt16Type, UInt32Type};

use super::text::repeated_text;
use crate::Result;
use crate::nd::any::bits_at;
use crate::nd::look_up::look_up;

/// As Arrow's `take`, but faster for numbers, truth values and text.
pub(crate) fn entries_at(entries: &dyn Array, keys: &dyn Array) -> Result<ArrayRef> {
    let nulls = || -> Result<_> {
        let valid = entries.nulls().filter(|nulls| nulls.null_count() > 0);
        let valid = valid.map(|valid| bits_at(valid.inner(), keys).map(NullBuffer::new));
        let nulls = NullBuffer::union(keys.nulls(), valid.transpose()?.as_ref());
        Ok(nulls.filter(|nulls| nulls.null_count() > 0))
    };
    let found: Option<ArrayRef> = downcast_primitive_array!(
        entries => numbers_at(entries, keys, nulls()?),
        DataType::Boolean => {
            let values = bits_at(entries.as_boolean().values(), keys)?;
            Some(Arc::new(BooleanArray::new(values, nulls()?)))
        }
        DataType::Utf8 => match keys.data_type() {
            DataType::UInt8 => text_at::<UInt8Type>(entries.as_string(), keys, nulls()?),
            DataType::UInt16 => text_at::<UInt16Type>(entries.as_string(), keys, nulls()?),
            DataType::UInt32 => text_at::<UInt32Type>(entries.as_string(), keys, nulls()?),
            _ => None,
        },
        _ => None
    );
    Ok(found.map_or_else(|| take(entries, keys, None), Ok)?)
}

/// `keys` with `key` in place of each null.
pub(crate) fn keys_or(keys: &dyn Array, key: usize) -> Result<ArrayRef> {
    let wide = cast(keys, &DataType::UInt32)?;
    let mut filled = vec![key as u32; keys.len()];
    let (values, nulls) = (wide.as_primitive::<UInt32Type>().values(), keys.nulls());
    match nulls {
        Some(nulls) => (nulls.valid_slices())
            .for_each(|(start, end)| filled[start..end].copy_from_slice(&values[start..end])),
        None => filled.copy_from_slice(values),
    }
    Ok(Arc::new(UInt32Array::from(filled)))
}

fn text_at<K: ArrowPrimitiveType>(
    entries: &StringArray,
    keys: &dyn Array,
    nulls: Option<NullBuffer>,
) -> Option<ArrayRef> {
    let stretches = keys.as_primitive::<K>().values().chunk_by(|a, b| a == b);
    let stretches = stretches.map(|keys| (Some(keys[0].as_usize()), keys.len()));
    repeated_text(entries, stretches, keys.len(), nulls)
}

fn numbers_at<T: ArrowPrimitiveType>(
    entries: &PrimitiveArray<T>,
    keys: &dyn Array,
    nulls: Option<NullBuffer>,
) -> Option<ArrayRef> {
    let (known, mut values) = (entries.values(), Vec::with_capacity(keys.len()));
    let found = &mut values;
    match keys.data_type() {
        DataType::UInt8 => look_up(known, keys.as_primitive::<UInt8Type>().values(), found),
        DataType::UInt16 => look_up(known, keys.as_primitive::<UInt16Type>().values(), found),
        DataType::UInt32 => look_up(known, keys.as_primitive::<UInt32Type>().values(), found),
        _ => None,
    }?;
    let values = PrimitiveArray::<T>::new(values.into(), nulls);
    Some(Arc::new(values.with_data_type(entries.data_type().clone())))
}
