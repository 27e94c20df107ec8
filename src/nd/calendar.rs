//! The calendars of the CF conventions, as numbers of days.

/// Microseconds in a second.
pub(crate) const SECOND: i64 = 1_000_000;
/// Microseconds in a day.
pub(crate) const DAY: i64 = 86_400 * SECOND;

const COMMON_MONTHS: [i64; 13] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
/// 15 October 1582, the first Gregorian day of the standard calendar.
const REFORM: i64 = -141_427;

/// A way to count days. Years are astronomical: the one before 1 is 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Calendar {
    /// Julian until the reform of 1582, and Gregorian since.
    Standard,
    ProlepticGregorian,
    Julian,
    NoLeap,
    AllLeap,
    Day360,
}

impl Calendar {
    /// The calendar of one of CF's names, in lower case.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "standard" | "gregorian" => Self::Standard,
            "proleptic_gregorian" => Self::ProlepticGregorian,
            "julian" => Self::Julian,
            "noleap" | "365_day" => Self::NoLeap,
            "all_leap" | "366_day" => Self::AllLeap,
            "360_day" => Self::Day360,
            _ => return None,
        })
    }

    /// Whether its days are those of the real world. Their numbers then count from 1970-01-01.
    pub fn is_real(self) -> bool {
        matches!(
            self,
            Self::Standard | Self::ProlepticGregorian | Self::Julian
        )
    }

    /// The number of a day. One past the end of its month counts on into the next.
    pub fn day_number(self, year: i64, month: u8, day: i64) -> i64 {
        let (months, after_february) = (usize::from(month) - 1, i64::from(month > 2));
        let plain = (year - 1970) * 365 + COMMON_MONTHS[months] + day - 1;
        // The last year whose 29 February would lie before this month.
        let last = year - 1 + after_february;
        match self {
            Self::Day360 => (year - 1970) * 360 + 30 * months as i64 + day - 1,
            Self::NoLeap => plain,
            Self::AllLeap => plain + last - 1969,
            Self::Julian => plain + last.div_euclid(4) - 479,
            Self::ProlepticGregorian => {
                plain + last.div_euclid(4) - last.div_euclid(100) + last.div_euclid(400) - 477
            }
            Self::Standard => match Self::ProlepticGregorian.day_number(year, month, day) {
                number @ REFORM.. => number,
                _ => Self::Julian.day_number(year, month, day),
            },
        }
    }

    /// The year, month and day of a day's number.
    pub fn date(self, number: i64) -> (i64, u8, i64) {
        let days_in_400_years = match self {
            Self::Standard if number >= REFORM => return Self::ProlepticGregorian.date(number),
            Self::Standard => return Self::Julian.date(number),
            _ => self.day_number(400, 1, 1) - self.day_number(0, 1, 1),
        };
        // The estimate is late by a few months at most.
        let mut months = 1970 * 12 + (number * 4800).div_euclid(days_in_400_years) + 1;
        loop {
            let (year, month) = (months.div_euclid(12), months.rem_euclid(12) as u8 + 1);
            match number - self.day_number(year, month, 1) {
                days @ 0.. => return (year, month, days + 1),
                _ => months -= 1,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use chrono::{Datelike, NaiveDate};

    use super::Calendar::*;

    #[test]
    fn gregorian_days_are_those_of_chrono() {
        for number in (-90_000_000..90_000_000).step_by(9973).chain(-800..800) {
            let date = NaiveDate::from_num_days_from_ce_opt(number + 719_163).unwrap();
            let expected = (date.year().into(), date.month() as u8, date.day().into());
            assert_eq!(ProlepticGregorian.date(number.into()), expected);
        }
    }

    #[test]
    fn the_reform_skipped_ten_days() {
        let last = Standard.day_number(1582, 10, 4);
        assert_eq!(Standard.date(last + 1), (1582, 10, 15));
        assert_eq!(Julian.date(last + 1), (1582, 10, 5));
        assert_eq!(ProlepticGregorian.date(last), (1582, 10, 14));
    }

    #[test]
    fn each_day_follows_the_one_before() {
        for (calendar, days) in [
            (Julian, 1461),
            (NoLeap, 1460),
            (AllLeap, 1464),
            (Day360, 1440),
        ] {
            for year in [-250_000, -2, 1899, 249_990] {
                let first = calendar.day_number(year, 1, 1);
                let dates: Vec<_> = (first..=first + days).map(|n| calendar.date(n)).collect();
                assert!(dates.is_sorted_by(|a, b| a < b));
                assert!(dates.iter().all(|&(_, _, day)| day <= 31));
                assert_eq!(dates.last(), Some(&(year + 4, 1, 1)));
            }
        }
    }
}
