//! From numbers to `datetime64`, or to dates where that cannot hold them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, TimestampMicrosecondArray, TimestampNanosecondArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, Int64Type};

use super::units::{Scale, Units, is_unreadable};
use crate::nd::calendar::{Calendar, SECOND};
use crate::nd::convert::{Date, DateKind, Dates, LAST_YEAR, Tagged, Values};
use crate::netcdf::refusal::{Refusal, Result};

/// 2^63
const INT64_END: f64 = -(i64::MIN as f64);

/// The units and the calendar of a variable.
pub struct Times {
    units: Units,
    calendar: Calendar,
}

/// How all the times of a variable are decoded.
#[derive(Debug, Clone, Copy)]
pub enum Way {
    /// To nanoseconds, cutting off what is finer.
    Pandas,
    /// To the nearest microsecond, and then to `datetime64`.
    Cftime,
    /// To the nearest microsecond, as dates.
    Dates,
}

impl Times {
    /// `None` if xarray surely cannot read these units.
    pub fn new(units: &str, calendar: &str) -> Result<Option<Self>> {
        let calendar = Calendar::named(&calendar.to_lowercase());
        let Some(calendar) = calendar.filter(|&calendar| !is_unreadable(units, calendar)) else {
            return Ok(None);
        };
        let parsed = Units::parse(units, calendar).filter(|it| it.pandas.or(it.cftime).is_some());
        let units =
            parsed.ok_or_else(|| Refusal::declined(format_args!("the time units '{units}'")))?;
        Ok(Some(Self { units, calendar }))
    }

    /// The values, their dtype and the way that was taken: the `given` one, or the first that fits.
    /// `None` if a time is beyond any date.
    pub fn decode(
        &self,
        numbers: &ArrayRef,
        given: Option<Way>,
    ) -> Result<Option<(Values, &str, Way)>> {
        const DATETIME64: &str = if cfg!(target_endian = "big") {
            ">M8[ns]"
        } else {
            "<M8[ns]"
        };
        let scale = self.units.pandas;
        if let Some(scale) = scale.filter(|_| matches!(given, None | Some(Way::Pandas)))
            && let Some(times) = by_pandas(numbers, scale)?
        {
            return Ok(Some((
                Values::Plain(Arc::new(times)),
                DATETIME64,
                Way::Pandas,
            )));
        }
        let Some(times) = self.by_cftime(numbers)? else {
            return Ok(None);
        };
        let is_gregorian = matches!(
            self.calendar,
            Calendar::Standard | Calendar::ProlepticGregorian
        );
        let has_dates = times.iter().any(Option::is_some);
        if (is_gregorian || !has_dates) && !matches!(given, Some(Way::Dates)) {
            let nanoseconds = times
                .iter()
                .map(|time| time.map_or(Some(None), |it| it.checked_mul(1000).map(Some)));
            if let Some(times) = nanoseconds.collect::<Option<TimestampNanosecondArray>>() {
                return Ok(Some((
                    Values::Plain(Arc::new(times)),
                    DATETIME64,
                    Way::Cftime,
                )));
            }
        }
        let values = match has_dates {
            true => dates(self.calendar, times).map(Values::Dates),
            false => Some(Values::Plain(Arc::new(TimestampMicrosecondArray::from(
                times,
            )))),
        };
        Ok(values.map(|values| (values, "|O", Way::Dates)))
    }

    /// The number of these units that a time of its calendar is, given in microseconds since day 0.
    pub fn number(&self, time: i64) -> Option<f64> {
        let in_nanoseconds = |it: Scale| (i128::from(time) * 1000 - i128::from(it.start), it.unit);
        let in_microseconds = |it: Scale| (i128::from(time) - i128::from(it.start), it.unit);
        let scale = self.units.cftime.map(in_microseconds);
        let (distance, unit) = scale.or(self.units.pandas.map(in_nanoseconds))?;
        Some(distance as f64 / unit as f64)
    }

    pub fn calendar(&self) -> Calendar {
        self.calendar
    }

    /// Microseconds since day 0 of the calendar.
    fn by_cftime(&self, numbers: &ArrayRef) -> Result<Option<Vec<Option<i64>>>> {
        let scale = self.units.cftime;
        let Scale { unit, start } =
            scale.ok_or_else(|| Refusal::declined("far times in these units"))?;
        let gap = (*numbers.data_type() == DataType::Int64).then_some(i64::MIN as f64);
        let numbers = cast(numbers, &DataType::Float64)?;
        let numbers = numbers.as_primitive::<Float64Type>().values().iter();
        let times = numbers.map(|&number| match !number.is_finite() || Some(number) == gap {
            true => Some(None),
            false => start.checked_add(microseconds(number, unit)?).map(Some),
        });
        Ok(times.collect())
    }
}

/// Microseconds since day 0 as cftime's dates, unless a row cannot hold one.
pub(super) fn dates(calendar: Calendar, times: Vec<Option<i64>>) -> Option<Dates> {
    let has_year_zero = !matches!(calendar, Calendar::Standard | Calendar::Julian);
    let date = |time| {
        let date = Date::at(calendar, time);
        let year = date.year - i64::from(date.year < 1 && !has_year_zero);
        (year.abs() <= LAST_YEAR).then_some(Some(Date { year, ..date }))
    };
    let values = times.into_iter().map(|time| time.map_or(Some(None), date));
    let values = values.collect::<Option<_>>()?;
    let (name, class) = match calendar {
        Calendar::Standard => ("standard", "DatetimeGregorian"),
        Calendar::ProlepticGregorian => ("proleptic_gregorian", "DatetimeProlepticGregorian"),
        Calendar::Julian => ("julian", "DatetimeJulian"),
        Calendar::NoLeap => ("noleap", "DatetimeNoLeap"),
        Calendar::AllLeap => ("all_leap", "DatetimeAllLeap"),
        Calendar::Day360 => ("360_day", "Datetime360Day"),
    };
    let kind = DateKind {
        name: name.into(),
        class: class.into(),
        has_year_zero,
        missing: Tagged::of(&()),
    };
    Some(Dates { kind, values })
}

/// `None` if a time, or its distance from the start, is beyond 64 bits of nanoseconds.
fn by_pandas(numbers: &ArrayRef, scale: Scale) -> Result<Option<TimestampNanosecondArray>> {
    let since_start = |nanoseconds: Option<i64>| {
        let time = scale.start.checked_add(nanoseconds?)?;
        (time != i64::MIN).then_some(Some(time))
    };
    if numbers.data_type().is_floating() {
        let numbers = cast(numbers, &DataType::Float64)?;
        let numbers = numbers.as_primitive::<Float64Type>().values().iter();
        let times = numbers.map(|number| match number * scale.unit as f64 {
            _ if !number.is_finite() => Some(None),
            product => since_start((product.abs() < INT64_END).then_some(product as i64)),
        });
        return Ok(times.collect());
    }
    let numbers = cast(numbers, &DataType::Int64)?;
    let times = numbers
        .as_primitive::<Int64Type>()
        .iter()
        .map(|it| match it? {
            i64::MIN => Some(None),
            number => since_start(number.checked_mul(scale.unit)),
        });
    Ok(times.collect())
}

/// `number` units of `unit` microseconds, as cftime rounds them: the product has the 64 bits of a
/// long double, and one that is next to a whole second goes there.
fn microseconds(number: f64, unit: i64) -> Option<i64> {
    let estimate = number.abs() * unit as f64;
    if estimate.is_nan() || estimate >= INT64_END {
        return None;
    }
    if estimate < 0.25 {
        return Some(0);
    }
    let bits = number.to_bits();
    let exponent = (bits >> 52 & 0x7ff) as i32 - 1075;
    let exact = i128::from(bits & ((1 << 52) - 1) | 1 << 52) * i128::from(unit);
    let surplus = 64_u32.saturating_sub(exact.leading_zeros());
    let product = (nearest(exact, surplus) << surplus) * number.signum() as i128;
    let (product, point) = (product << exponent.max(0), exponent.min(0).unsigned_abs());
    let mut rounded = nearest(product, point);
    if unit >= SECOND && rounded.rem_euclid(SECOND.into()) == 1 {
        rounded = product >> point;
    }
    if unit >= SECOND && rounded.rem_euclid(SECOND.into()) == 999_999 {
        rounded = -(-product >> point);
    }
    rounded.try_into().ok()
}

/// `value` without its last `bits`, rounded to the nearest, and to the even one of two.
fn nearest(value: i128, bits: u32) -> i128 {
    let below = value >> bits;
    let twice_the_rest = 2 * (value - (below << bits));
    below + i128::from(twice_the_rest + (below & 1) > 1 << bits)
}
