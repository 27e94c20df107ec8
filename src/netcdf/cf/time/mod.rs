//! Numbers of days, hours or seconds since a date.

mod decode;
mod durations;
mod months;
mod units;

pub(super) use decode::{Times, Way};
pub(super) use durations::durations;
pub(super) use months::Months;
pub(super) use units::{is_duration, is_time, pandas_unit};
