//! The missing values that xarray leaves as numbers. Each rule gives the elements that are valid.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::buffer::NullBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, Int64Type};

use super::storage::Storage;
use crate::Result;
use crate::netcdf::cf::fills::{FILLS, default_fill, differs, exactly};
use crate::netcdf::container::Attr;

/// Cells that were never written. Of the formats that xarray reads, NetCDF gives `original_shape`.
pub(super) fn default_fills(storage: &Storage<'_>) -> Result<Option<NullBuffer>> {
    let has_own =
        storage.is_encoded("_FillValue") || storage.variable.attrs.get("_FillValue").is_some();
    if has_own || !storage.is_encoded("original_shape") {
        return Ok(None);
    }
    let default = storage.stored.as_ref().and_then(default_fill);
    let (Some(values), Some((_, Attr::Numbers(default)))) = (storage.numbers(), default) else {
        return Ok(None);
    };
    let fill = storage.decode(default, values.data_type())?;
    // The numbers beside these fills are in use, and unpacking can make them one float.
    if default.data_type().primitive_width() == Some(2) || storage.signed_as().is_some() {
        let own = cast(default, &DataType::Int64)?;
        let own = own.as_primitive::<Int64Type>();
        let next: ArrayRef = Arc::new(own.unary::<_, Int64Type>(|it| it - it.signum()));
        if storage.decode(&cast(&next, default.data_type())?, values.data_type())? == fill.clone() {
            return Ok(None);
        }
    }
    differs(values, &fill)
}

/// Cells that hold a `_FillValue` or a `missing_value`.
pub(super) fn stated_fills(storage: &Storage<'_>) -> Result<Option<NullBuffer>> {
    let Some((values, stored)) = storage.numbers().zip(storage.stored.as_ref()) else {
        return Ok(None);
    };
    let to = values.data_type();
    // xarray compares after it has changed the sign, or has rounded to float32.
    let is_missed = storage.signed_as().is_some()
        || (*to == DataType::Float32 && stored != to && stored.primitive_width() > Some(2));
    let mut valid = None;
    for name in FILLS {
        let fills = storage
            .attribute(name)
            .or_else(|| is_missed.then(|| storage.encoded(name))?);
        if let Some(fills) = fills {
            let fills = storage.decode(&exactly(&fills, stored)?, to)?;
            valid = NullBuffer::union(valid.as_ref(), differs(values, &fills)?.as_ref());
        }
    }
    // It masks integers in units like "days" as for timedeltas, but leaves them numbers.
    if *to == DataType::Int64 && FILLS.iter().any(|name| storage.is_encoded(name)) {
        let not_a_time: ArrayRef = Arc::new(Int64Array::from(vec![i64::MIN]));
        valid = NullBuffer::union(valid.as_ref(), differs(values, &not_a_time)?.as_ref());
    }
    Ok(valid)
}

/// For integers of 64 bits that a mask has made floats: those that are not NaN, and their type.
/// So they share a column with those of another file that float64 would round.
pub(super) fn as_integers(storage: &Storage<'_>) -> Option<(Option<NullBuffer>, DataType)> {
    let stored = storage.signed_as().or(storage.stored.clone())?;
    let is_masked = FILLS.iter().any(|name| storage.is_encoded(name)) && !storage.is_packed();
    let least = match stored {
        DataType::Int64 if is_masked => i64::MIN as f64,
        DataType::UInt64 if is_masked => 0.0,
        _ => return None,
    };
    let numbers = storage
        .numbers()?
        .as_primitive_opt::<Float64Type>()?
        .values();
    let end = least + u64::MAX as f64;
    // The cast would lose the sign of a zero.
    let is_integer =
        |it: &f64| (least..end).contains(it) && (*it as i128 as f64).to_bits() == it.to_bits();
    let valid: NullBuffer = numbers.iter().map(|it| !it.is_nan()).collect();
    let are_integers = numbers.iter().all(|it| it.is_nan() || is_integer(it));
    are_integers.then(|| (Some(valid).filter(|it| it.null_count() > 0), stored))
}
