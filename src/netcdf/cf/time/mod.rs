//! Numbers of days, hours or seconds since a date.

mod decode;
mod units;

pub(super) use decode::{Times, Way};
pub(super) use units::{is_duration, is_time};
