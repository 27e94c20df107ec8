//! The attribute `units` of a time.
//!
//! xarray has pandas read it, and cftime where that fails. They differ on unusual spellings, so
//! each is here for just the spellings whose reading by it is certain.

use std::sync::LazyLock;

use regex::Regex;

use crate::nd::calendar::{Calendar, DAY, SECOND};

/// A zone without a sign, which pandas takes for the time of day, is UTC here if it is zero.
static UNITS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x-u) ^\ * (?<unit>\w+) \ +since\ +
        (?<year>\d{1,4}) - (?<month>\d\d?) - (?<day>\d\d?)
        (?: [\ T] (?<hour>\d\d?)
            (?: : (?<minute>\d\d?) (?: : (?<second>\d\d?) (?: \. (?<fraction>\d{1,9}) )? )?
                (?<zone> \ ? (?<sign>[+-]) (?<zone_hour>\d\d:?|\d:) (?<zone_minute>\d\d)?
                    | \ 00?:00 )? )? )?
        (?<utc> \ ?Z | \ ?UTC | \ GMT | \ utc )? \ *$";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Whether xarray takes a variable with these units for times.
pub fn is_time(units: &str) -> bool {
    units.contains("since")
}

/// Whether they are those of a duration.
pub fn is_duration(units: &str) -> bool {
    let seconds = ["seconds", "milliseconds", "microseconds", "nanoseconds"];
    ["days", "hours", "minutes"].contains(&units) || seconds.contains(&units)
}

/// Whether neither pandas nor cftime has any reading of the units of a time.
pub(super) fn is_unreadable(units: &str, calendar: Calendar) -> bool {
    let units = units.to_lowercase();
    let words: Vec<_> = units.split_whitespace().collect();
    let [unit, "since", date, ..] = words[..] else {
        return true;
    };
    let is_gregorian = matches!(calendar, Calendar::Standard | Calendar::ProlepticGregorian);
    let is_year_zero = date.starts_with('0') && date.trim_start_matches('0').starts_with('-');
    (pandas_unit(unit).filter(|_| is_gregorian))
        .or(cftime_unit(unit, calendar))
        .is_none()
        || !units.contains(|it: char| it.is_ascii_digit())
        || (is_year_zero && matches!(calendar, Calendar::Standard | Calendar::Julian))
}

/// The length of a unit, and the time from which it counts.
#[derive(Debug, Clone, Copy)]
pub(super) struct Scale {
    pub unit: i64,
    pub start: i64,
}

/// Units as each of the two would read them, if it would.
#[derive(Debug, Clone, Copy)]
pub(super) struct Units {
    /// In nanoseconds since 1970.
    pub pandas: Option<Scale>,
    /// In microseconds since day 0 of the calendar.
    pub cftime: Option<Scale>,
}

impl Units {
    pub fn parse(text: &str, calendar: Calendar) -> Option<Self> {
        let parts = UNITS.captures(text)?;
        let part = |name| parts.name(name).map_or("", |part| part.as_str());
        let number = |name| part(name).trim_end_matches(':').parse().unwrap_or(0_i64);
        let (year, month, day) = (number("year"), number("month") as u8, number("day"));
        let (hour, minute, second) = (number("hour"), number("minute"), number("second"));
        let zone = number("zone_hour") * 60 + number("zone_minute");
        let zone = if part("sign") == "-" { -zone } else { zone };
        let is_clear = (1..=12).contains(&month)
            && (year > 0 || !matches!(calendar, Calendar::Standard | Calendar::Julian))
            && hour < 24
            && minute.max(second).max(number("zone_minute")) < 60
            && zone.abs() < 24 * 60
            && !part("zone").ends_with(':')
            && (part("zone").is_empty() || part("utc").is_empty())
            // xarray pads a short year only if it finds no four digits in a row.
            && (part("year").len() == 4 || (part("fraction").len() < 4 && part("zone").is_empty()));
        let days = is_clear.then(|| calendar.day_number(year, month, day))?;
        if calendar.date(days) != (year, month, day) {
            return None;
        }
        let start = days * DAY + ((hour * 60 + minute - zone) * 60 + second) * SECOND;
        let nanoseconds = number("fraction") * 10_i64.pow(9 - part("fraction").len() as u32);
        let unit = part("unit").to_lowercase();

        let is_gregorian = matches!(calendar, Calendar::Standard | Calendar::ProlepticGregorian);
        let pandas_fails = part("utc") == " utc"
            || (part("hour").is_empty() && !part("utc").is_empty())
            || (part("hour").len() == 1 && part("minute").is_empty());
        let pandas = pandas_unit(&unit)
            .filter(|_| is_gregorian && !pandas_fails)
            .and_then(|unit| {
                let start = start.checked_mul(1000)?.checked_add(nanoseconds)?;
                Some(Scale { unit, start })
            });
        // cftime passes over an hour without minutes and a zone of one digit, and rounds fractions.
        let is_read_whole = (hour == 0 || !part("minute").is_empty())
            && (zone == 0 || part("zone_hour").trim_end_matches(':').len() == 2)
            && nanoseconds == 0;
        let cftime = cftime_unit(&unit, calendar).filter(|_| is_read_whole);
        Some(Self {
            pandas,
            cftime: cftime.map(|unit| Scale { unit, start }),
        })
    }
}

/// In nanoseconds.
pub fn pandas_unit(unit: &str) -> Option<i64> {
    Some(match unit.strip_suffix('s').unwrap_or(unit) {
        "nanosecond" => 1,
        whole @ ("microsecond" | "millisecond" | "second" | "minute" | "hour" | "day") => {
            cftime_unit(whole, Calendar::Standard)? * 1000
        }
        _ => return None,
    })
}

fn cftime_unit(unit: &str, calendar: Calendar) -> Option<i64> {
    Some(match unit {
        "microseconds" | "microsecond" | "microsecs" | "microsec" => 1,
        "milliseconds" | "millisecond" | "millisecs" | "millisec" | "msecs" | "msec" | "ms" => 1000,
        "seconds" | "second" | "secs" | "sec" | "s" => SECOND,
        "minutes" | "minute" | "mins" | "min" => 60 * SECOND,
        "hours" | "hour" | "hrs" | "hr" | "h" => 3600 * SECOND,
        "days" | "day" | "d" => DAY,
        "months" | "month" if calendar == Calendar::Day360 => 30 * DAY,
        "common_years" | "common_year" if calendar == Calendar::NoLeap => 365 * DAY,
        _ => return None,
    })
}
