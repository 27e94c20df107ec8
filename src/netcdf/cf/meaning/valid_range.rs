//! `valid_range`, `valid_min` and `valid_max`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array};
use arrow::buffer::NullBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, Int64Type, TimeUnit};

use super::storage::Storage;
use crate::Result;
use crate::nd::calendar::DAY;
use crate::nd::convert::{Date, Values};
use crate::netcdf::cf::fills::exactly;
use crate::netcdf::cf::numbers::floats;
use crate::netcdf::cf::time::{Times, pandas_unit};

/// The elements that are not outside the range, unless that is all of them.
pub(super) fn within_range(storage: &Storage<'_>) -> Result<Option<NullBuffer>> {
    let range = storage.attribute("valid_range").filter(|it| it.len() == 2);
    let end = |index, name| {
        let own = storage.attribute(name).filter(|it| it.len() == 1);
        range.as_ref().map(|it| it.slice(index, 1)).or(own)
    };
    let ends = [end(0, "valid_min"), end(1, "valid_max")];
    if ends.iter().all(Option::is_none) {
        return Ok(None);
    }
    let Some((numbers, slack)) = numbers(storage)? else {
        return Ok(None);
    };
    let to = storage
        .numbers()
        .map(|it| it.data_type())
        .filter(|it| it.is_floating());
    let (mut low, mut high) = (f64::NEG_INFINITY, f64::INFINITY);
    for (end, is_low) in ends.iter().zip([true, false]) {
        let Some(end) = end else { continue };
        match decoded(storage, end, to.unwrap_or(&DataType::Float64))? {
            (end, is_flipped) if is_low != is_flipped => low = end - slack,
            (end, _) => high = end + slack,
        }
    }
    let numbers = numbers.as_primitive::<Float64Type>().iter();
    let valid: NullBuffer = numbers
        .map(|it| !it.is_some_and(|it| it < low || it > high))
        .collect();
    Ok(Some(valid).filter(|valid| valid.null_count() > 0))
}

/// An end of the range as a decoded number, and whether a negative scale makes it the other end.
/// One that the stored type cannot hold is not in packed units.
fn decoded(storage: &Storage<'_>, end: &ArrayRef, to: &DataType) -> Result<(f64, bool)> {
    let raw = storage
        .stored
        .as_ref()
        .map(|stored| exactly(end, stored))
        .transpose()?;
    let Some(raw) = raw.filter(|raw| !raw.is_empty()) else {
        return Ok((floats(&cast(end, to)?)?[0], false));
    };
    let scale = storage
        .encoded("scale_factor")
        .map(|it| floats(&it))
        .transpose()?;
    let is_flipped = scale.is_some_and(|it| it.first() < Some(&0.0));
    Ok((floats(&storage.decode(&raw, to)?)?[0], is_flipped))
}

/// The values as float64, times in their units, and by how much decoding may have moved them.
fn numbers(storage: &Storage<'_>) -> Result<Option<(ArrayRef, f64)>> {
    if let Some(numbers) = storage.numbers() {
        return Ok(Some((cast(numbers, &DataType::Float64)?, 0.0)));
    }
    let (units, calendar) = (
        storage.encoded_text("units"),
        storage.encoded_text("calendar"),
    );
    if let Values::Plain(values) = &storage.variable.values
        && let DataType::Duration(tick) = values.data_type()
        && let Some(unit) = units.as_deref().and_then(pandas_unit)
    {
        let per_unit = unit as f64
            / if *tick == TimeUnit::Nanosecond {
                1.0
            } else {
                1e3
            };
        let ticks = cast(values, &DataType::Int64)?;
        let numbers = ticks
            .as_primitive::<Int64Type>()
            .unary::<_, Float64Type>(|it| it as f64 / per_unit);
        return Ok(Some((Arc::new(numbers), 0.5 / per_unit)));
    }
    let times = Times::new(
        &units.unwrap_or_default(),
        calendar.as_deref().unwrap_or("standard"),
    );
    let Ok(Some(times)) = times else {
        return Ok(None);
    };
    let instants: Vec<_> = match &storage.variable.values {
        Values::Dates(dates) => {
            let instant = |date: Date| {
                let year = date.year + i64::from(date.year < 0 && !dates.kind.has_year_zero);
                times
                    .calendar()
                    .day_number(year, date.month, date.offset / DAY + 1)
                    * DAY
                    + date.offset % DAY
            };
            dates.values.iter().map(|date| date.map(instant)).collect()
        }
        Values::Plain(values) if matches!(values.data_type(), DataType::Timestamp(..)) => {
            let instants = cast(values, &DataType::Timestamp(TimeUnit::Microsecond, None))?;
            cast(&instants, &DataType::Int64)?
                .as_primitive::<Int64Type>()
                .iter()
                .collect()
        }
        _ => return Ok(None),
    };
    let numbers = instants.into_iter().map(|instant| times.number(instant?));
    let numbers: Float64Array = numbers.collect();
    let second = times
        .number(1_000_000)
        .zip(times.number(0))
        .map_or(0.0, |(to, from)| to - from);
    Ok(Some((Arc::new(numbers), second * 1e-5)))
}
