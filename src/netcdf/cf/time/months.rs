//! Months and years of a calendar, which have no one length.

use std::sync::LazyLock;

use regex::Regex;

use super::decode::dates;
use crate::nd::calendar::{Calendar, DAY, SECOND};
use crate::nd::convert::{Dates, LAST_YEAR};

static UNITS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?xi-u) ^\s* (?: calendar_ | common_ )? (?: months? | mons? | (?<years> years? | yrs? ) )
        \s+ since \s+ (?<year>\d{1,4}) (?: - (?<month>\d\d?) (?: - (?<day>\d\d?)
        (?: (?: \s+ | T ) (?<hour>\d\d?) (?: : (?<minute>\d\d?) (?: : (?<second>\d\d?) (?: \.0* )? )? )? )? )? )?
        \s* (?: Z | UTC | GMT | [+-]? 00? :? 00 )? \s*$";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Units such as "months since 1979-01-01".
pub struct Months {
    calendar: Calendar,
    /// The months in one unit.
    step: i64,
    /// The months since the year 0, the day and the time of day from which it counts.
    start: (i64, i64, i64),
}

impl Months {
    pub fn new(units: &str, calendar: &str) -> Option<Self> {
        let calendar = match &*calendar.trim().to_lowercase() {
            // As the IRI Data Library spells them.
            "360" => Calendar::Day360,
            "365" => Calendar::NoLeap,
            name => Calendar::named(name)?,
        };
        let parts = UNITS.captures(units)?;
        let number = |name, or| {
            parts
                .name(name)
                .map_or(Some(or), |it| it.as_str().parse::<i64>().ok())
        };
        let (month, day) = (number("month", 1)?, number("day", 1)?);
        let (hour, minute, second) = (
            number("hour", 0)?,
            number("minute", 0)?,
            number("second", 0)?,
        );
        let is_date = (1..=12).contains(&month) && (1..=31).contains(&day);
        let time = ((hour * 60 + minute) * 60 + second) * SECOND;
        (is_date && hour < 24 && minute.max(second) < 60).then_some(Self {
            calendar,
            step: if parts.name("years").is_some() { 12 } else { 1 },
            start: (number("year", 0)? * 12 + month - 1, day, time),
        })
    }

    /// The time after a whole number of units. A day that its month lacks is the month's last.
    fn after(&self, units: i64) -> i64 {
        let (start, day, time) = self.start;
        let months = start + units * self.step;
        let number = |months: i64, day| {
            (self.calendar).day_number(months.div_euclid(12), months.rem_euclid(12) as u8 + 1, day)
        };
        number(months, day).min(number(months + 1, 1) - 1) * DAY + time
    }

    /// The dates of `numbers`, unless one is beyond any. A fraction is that share of its unit.
    pub fn dates(&self, numbers: impl Iterator<Item = Option<f64>>) -> Option<Dates> {
        let time = |number: f64| {
            let is_near = number.abs() * self.step as f64 <= 12.0 * LAST_YEAR as f64;
            let whole = is_near.then_some(number.floor())?;
            let (from, to) = (self.after(whole as i64), self.after(whole as i64 + 1));
            Some(Some(
                from + ((to - from) as f64 * (number - whole)).round() as i64,
            ))
        };
        let times = numbers.map(|it| it.filter(|it| it.is_finite()).map_or(Some(None), time));
        let mut dates = dates(self.calendar, times.collect::<Option<_>>()?)?;
        // Climatologies count from a year 0, whatever their calendar.
        for date in dates.values.iter_mut().flatten() {
            date.year += i64::from(date.year < 0 && !dates.kind.has_year_zero);
        }
        Some(dates)
    }
}
