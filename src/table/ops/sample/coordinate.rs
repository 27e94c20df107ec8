//! The coordinates by which a grid is sampled, and their values as floats.

use arrow::array::{Array, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, Int64Type, TimeUnit};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::Result;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Coordinate {
    pub name: String,
    /// In microseconds for times and durations.
    pub tolerance: Option<f64>,
    /// A scalar that may share its name with a column by chance, as `id` would. It counts only if
    /// the variable lists it as a coordinate.
    pub is_doubtful: bool,
}

/// The kinds of values that can be matched with each other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scale {
    Number,
    Time,
    Duration,
    /// It is matched exactly.
    Text,
}

impl Scale {
    pub(crate) fn of(data_type: &DataType) -> Option<Self> {
        match data_type {
            DataType::Dictionary(_, entry) => Self::of(entry),
            DataType::Timestamp(..) | DataType::Date32 | DataType::Date64 => Some(Self::Time),
            DataType::Duration(_) | DataType::Interval(_) => Some(Self::Duration),
            other if other.is_numeric() => Some(Self::Number),
            other => other.is_string().then_some(Self::Text),
        }
    }
}

/// Numbers for the texts that a coordinate has.
#[derive(Default)]
pub(super) struct Labels(HashMap<String, f64>);

impl Labels {
    /// Adds those of `values`, if they are text.
    pub(super) fn learn(&mut self, values: &dyn Array) -> Result<()> {
        if Scale::of(values.data_type()) == Some(Scale::Text) {
            let texts = cast(values, &DataType::Utf8)?;
            for text in texts.as_string::<i32>().iter().flatten() {
                let next = self.0.len() as f64;
                self.0.entry(text.into()).or_insert(next);
            }
        }
        Ok(())
    }

    /// NaN for what is missing or unknown.
    pub(super) fn floats(&self, values: &dyn Array) -> Result<Vec<f64>> {
        let or_nan = |value: Option<f64>| value.unwrap_or(f64::NAN);
        Ok(match values.data_type() {
            DataType::Timestamp(unit, _) | DataType::Duration(unit) => {
                let ticks = cast(values, &DataType::Int64)?;
                let ticks = ticks.as_primitive::<Int64Type>().iter();
                ticks
                    .map(|it| or_nan(it.map(|it| micros(it, unit))))
                    .collect()
            }
            DataType::Date32 | DataType::Date64 => self.floats(&cast(
                values,
                &DataType::Timestamp(TimeUnit::Millisecond, None),
            )?)?,
            other if Scale::of(other) == Some(Scale::Text) => {
                let texts = cast(values, &DataType::Utf8)?;
                let number =
                    |text: Option<&str>| or_nan(text.and_then(|it| self.0.get(it)).copied());
                texts.as_string::<i32>().iter().map(number).collect()
            }
            _ => {
                let numbers = cast(values, &DataType::Float64)?;
                numbers
                    .as_primitive::<Float64Type>()
                    .iter()
                    .map(or_nan)
                    .collect()
            }
        })
    }
}

/// Exact for whole microseconds within 285 years of 1970, and for whole seconds far beyond.
fn micros(ticks: i64, unit: &TimeUnit) -> f64 {
    match unit {
        TimeUnit::Second => ticks as f64 * 1e6,
        TimeUnit::Millisecond => ticks as f64 * 1e3,
        TimeUnit::Microsecond => ticks as f64,
        TimeUnit::Nanosecond => (ticks / 1000) as f64 + (ticks % 1000) as f64 / 1e3,
    }
}
