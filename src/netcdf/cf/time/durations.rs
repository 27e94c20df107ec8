//! Numbers that xarray has written for timedeltas.

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, Int64Type, TimeUnit};

use super::units::pandas_unit;
use crate::nd::convert::dtype_of;

/// The values and their dtype, given the attributes `units` and `dtype`. `None` unless each number
/// is a whole one, and in the range of nanoseconds.
pub fn durations(numbers: &ArrayRef, units: &str, dtype: &str) -> Option<(ArrayRef, String)> {
    let resolution = dtype.strip_prefix("timedelta64[")?.strip_suffix(']')?;
    let steps = ["ns", "us", "ms", "s"]
        .iter()
        .position(|it| *it == resolution)?;
    let unit = pandas_unit(units).filter(|unit| *unit >= 1000_i64.pow(steps as u32))?;
    let (to, tick) = match steps {
        0 => (TimeUnit::Nanosecond, 1),
        _ => (TimeUnit::Microsecond, 1000),
    };
    let ticks = |number: i64| Some(Some(number.checked_mul(unit)? / tick));
    let ticks: Option<Int64Array> = if numbers.data_type().is_floating() {
        let numbers = cast(numbers, &DataType::Float64).ok()?;
        let numbers = numbers.as_primitive::<Float64Type>().values().iter();
        let is_whole = |number: f64| number as i64 as f64 == number;
        numbers
            .map(|&number| match number.is_nan() {
                true => Some(None),
                false => ticks(number as i64).filter(|_| is_whole(number)),
            })
            .collect()
    } else {
        let numbers = cast(numbers, &DataType::Int64).ok()?;
        let numbers = numbers.as_primitive::<Int64Type>().iter();
        numbers
            .map(|number| match number? {
                i64::MIN => Some(None),
                number => ticks(number),
            })
            .collect()
    };
    let dtype = dtype_of(&DataType::Int64).replace('i', "m") + &format!("[{resolution}]");
    Some((cast(&ticks?, &DataType::Duration(to)).ok()?, dtype))
}
