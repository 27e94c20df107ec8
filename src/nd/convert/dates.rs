//! Dates of any CF calendar as Gregorian timestamps in microseconds.

use std::fmt;

use arrow::array::TimestampMicrosecondArray;
use serde::{Deserialize, Serialize};

use super::tagged::Tagged;
use crate::nd::calendar::Calendar::{self, ProlepticGregorian};
use crate::nd::calendar::{DAY, SECOND};
use crate::{Error, Result};

/// Within the range of int64 microseconds, and of the dates that SQL can print.
pub(crate) const LAST_YEAR: i64 = 250_000;
/// The end of a month that takes its surplus days, at one microsecond for each of their seconds.
const SQUEEZED: i64 = 200_000;

/// A date and a time of day, as its own calendar writes them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Date {
    /// Negative before the era.
    pub year: i64,
    /// From 1 to 12.
    pub month: u8,
    /// Microseconds since the start of the month.
    pub offset: i64,
}

/// What the dates of an array have in common, in the words of the package cftime.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DateKind {
    /// The calendar.
    pub name: String,
    /// The class of the objects.
    #[serde(rename = "type")]
    pub class: String,
    /// Whether the year before 1 is 0, and not -1.
    pub has_year_zero: bool,
    /// What stands for a missing date.
    pub missing: Tagged,
}

/// The dates of an array.
#[derive(Debug, Clone)]
pub struct Dates {
    /// What they have in common.
    pub kind: DateKind,
    /// Flat, in C order.
    pub values: Vec<Option<Date>>,
}

/// What turns timestamps into the original dates.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct DateForm {
    name: String,
    #[serde(rename = "type")]
    class: String,
    has_year_zero: bool,
    missing: Tagged,
    /// The positions of the dates that were moved, and their own offsets.
    moved: Vec<usize>,
    offsets: Vec<i64>,
}

impl Date {
    /// The date that lies this many microseconds into day 0 of `calendar`.
    pub(crate) fn at(calendar: Calendar, microseconds: i64) -> Self {
        let (year, month, day) = calendar.date(microseconds.div_euclid(DAY));
        let offset = (day - 1) * DAY + microseconds.rem_euclid(DAY);
        Self {
            year,
            month,
            offset,
        }
    }

    /// The start and the length of the Gregorian month with the same year and number.
    fn gregorian_month(self) -> Result<(i64, i64)> {
        if self.year.abs() > LAST_YEAR || !(1..=12).contains(&self.month) {
            return Err(Error::InvalidArgument(format!(
                "years must be from -{LAST_YEAR} to {LAST_YEAR}"
            )));
        }
        let start = |year, month| ProlepticGregorian.day_number(year, month, 1) * DAY;
        let next = start(self.year + i64::from(self.month / 12), self.month % 12 + 1);
        let own = start(self.year, self.month);
        Ok((own, next - own))
    }
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (day, seconds) = (self.offset / DAY + 1, self.offset % DAY / SECOND);
        write!(f, "{:04}-{:02}-{day:02} ", self.year, self.month)?;
        let (hour, minute) = (seconds / 3600, seconds / 60 % 60);
        write!(f, "{hour:02}:{minute:02}:{:02}", seconds % 60)
    }
}

impl Dates {
    /// The plain conversion: a real date keeps its instant, and an idealized one its fields.
    pub fn timestamps(&self) -> Result<TimestampMicrosecondArray> {
        let name = &self.kind.name;
        let calendar = Calendar::named(name).ok_or_else(|| {
            Error::InvalidArgument(format!("the calendar '{name}' is not supported"))
        })?;
        let convert = |date: Date| {
            let (start, length) = date.gregorian_month()?;
            if calendar.is_real() {
                let year = date.year + i64::from(date.year < 0 && !self.kind.has_year_zero);
                let day = calendar.day_number(year, date.month, date.offset / DAY + 1);
                return Ok(day * DAY + date.offset % DAY);
            }
            if date.offset >= length {
                return Err(Error::InvalidArgument(format!(
                    "{date} of the {name} calendar is not a Gregorian date; write with \
                     casting=\"lossless\", or call Dataset.convert_calendar first"
                )));
            }
            Ok(start + date.offset)
        };
        let values = self.values.iter();
        values.map(|date| date.map(convert).transpose()).collect()
    }

    /// The dates that SQL shows as `times`. Without their record, a day that Gregorian lacks comes
    /// back to the second.
    pub fn shown_as(kind: DateKind, times: &TimestampMicrosecondArray) -> Result<Self> {
        let calendar = Calendar::named(&kind.name).unwrap_or(ProlepticGregorian);
        let date = |time| {
            let mut date = Date::at(ProlepticGregorian, time);
            let length = date.gregorian_month()?.1;
            let surplus = date.offset - (length - SQUEEZED);
            if date.month == 2 && surplus >= 0 {
                let days =
                    calendar.day_number(date.year, 3, 1) - calendar.day_number(date.year, 2, 1);
                let offset = length + surplus * SECOND;
                date.offset = if offset < days * DAY {
                    offset
                } else {
                    date.offset
                };
            }
            Ok(date)
        };
        let values = times.iter().map(|time| time.map(date).transpose());
        let values = values.collect::<Result<_>>()?;
        Ok(Self { kind, values })
    }

    /// Keeps the fields of every date. Days that Gregorian lacks move to the end of their month.
    pub(super) fn pack(self) -> Result<(TimestampMicrosecondArray, DateForm)> {
        use Calendar::{AllLeap, Day360, Julian};

        let kind = self.kind;
        let has_surplus = matches!(Calendar::named(&kind.name), Some(Day360 | AllLeap | Julian));
        let (mut moved, mut offsets) = (Vec::new(), Vec::new());
        let mut place = |position, date: Date| -> Result<i64> {
            let (start, length) = date.gregorian_month()?;
            let limit = length - SQUEEZED;
            let offset = if date.offset >= length {
                limit + (date.offset - length) / SECOND
            } else if has_surplus && date.month == 2 && date.offset >= limit {
                // The last moments of the real month make way, to stay before the surplus days.
                limit - 1
            } else {
                return Ok(start + date.offset);
            };
            moved.push(position);
            offsets.push(date.offset);
            Ok(start + offset)
        };
        let dates = self.values.into_iter().enumerate();
        let times = dates.map(|(position, date)| date.map(|it| place(position, it)).transpose());
        let times = times.collect::<Result<_>>()?;
        let form = DateForm {
            name: kind.name,
            class: kind.class,
            has_year_zero: kind.has_year_zero,
            missing: kind.missing,
            moved,
            offsets,
        };
        Ok((times, form))
    }
}

impl DateForm {
    /// The dates that [`Dates::pack`] took, unless the form is that of other times.
    pub fn unpack(self, times: &TimestampMicrosecondArray) -> Option<Dates> {
        let kind = self.kind();
        let dates = times
            .iter()
            .map(|time| Some(Date::at(ProlepticGregorian, time?)));
        let mut values: Vec<_> = dates.collect();
        for (position, offset) in self.moved.into_iter().zip(self.offsets) {
            values.get_mut(position)?.as_mut()?.offset = offset;
        }
        Some(Dates { kind, values })
    }

    pub fn kind(&self) -> DateKind {
        DateKind {
            name: self.name.clone(),
            class: self.class.clone(),
            has_year_zero: self.has_year_zero,
            missing: self.missing.clone(),
        }
    }
}

/// How some datasets give a variable back.
pub enum Dating {
    /// None of them has a date in it.
    Unknown,
    /// As dates of one calendar.
    Dates(DateKind),
    /// As `datetime64`.
    Instants,
    /// Not all alike.
    Mixed,
}

impl Dating {
    pub(crate) fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unknown, only) | (only, Self::Unknown) => only,
            (Self::Dates(a), Self::Dates(b))
                if a.name == b.name && a.has_year_zero == b.has_year_zero =>
            {
                Self::Dates(a)
            }
            (Self::Instants, Self::Instants) => Self::Instants,
            _ => Self::Mixed,
        }
    }
}
