//! The options of a table function or a statement, by name.
//!
//! No message here shows a value that could be a storage option.

use std::collections::{BTreeMap, HashMap};
use std::str::FromStr;
use std::time::Duration;

use arrow::array::{Array, StructArray};
use arrow::compute::kernels::cast_utils::{parse_interval_month_day_nano, string_to_datetime};
use arrow::datatypes::{DataType, IntervalUnit, TimeUnit};
use chrono::{DateTime, Utc};
use datafusion::common::ScalarValue;

use crate::{Error, Result};

/// How far apart two values may be.
pub(super) enum Amount {
    Number(f64),
    Span(Duration),
}

/// Named options. Each is taken once, and those left over are an error.
pub(crate) struct Options {
    subject: &'static str,
    prefix: &'static str,
    values: BTreeMap<String, ScalarValue>,
    known: Vec<&'static str>,
}

impl Options {
    /// `prefix` is what the user writes before each name.
    pub(crate) fn new(
        subject: &'static str,
        prefix: &'static str,
        values: BTreeMap<String, ScalarValue>,
    ) -> Self {
        Self {
            subject,
            prefix,
            values,
            known: Vec::new(),
        }
    }

    fn take<T>(
        &mut self,
        name: &'static str,
        expected: &str,
        read: impl FnOnce(&ScalarValue) -> Option<T>,
    ) -> Result<Option<T>> {
        self.known.push(name);
        let Some(value) = self.values.remove(name).filter(|value| !value.is_null()) else {
            return Ok(None);
        };
        let (subject, prefix) = (self.subject, self.prefix);
        read(&value).map(Some).ok_or_else(|| {
            Error::InvalidOption(format!(
                "{subject}: option '{prefix}{name}' must be {expected}"
            ))
        })
    }

    /// Whether the option is given and not yet taken.
    pub(super) fn has(&self, name: &str) -> bool {
        self.values.get(name).is_some_and(|value| !value.is_null())
    }

    pub(crate) fn text(&mut self, name: &'static str) -> Result<Option<String>> {
        self.take(name, "text", text)
    }

    /// Text that names one of the values of `T`.
    pub(crate) fn choice<T: FromStr<Err = Error>>(
        &mut self,
        name: &'static str,
    ) -> Result<Option<T>> {
        self.text(name)?.map(|text| text.parse()).transpose()
    }

    pub(crate) fn count<T: FromStr>(&mut self, name: &'static str) -> Result<Option<T>> {
        self.take(name, "a whole number, 0 or more", parsed)
    }

    pub(crate) fn number(&mut self, name: &'static str) -> Result<Option<f64>> {
        self.take(name, "a number", parsed)
    }

    pub(crate) fn flag(&mut self, name: &'static str) -> Result<Option<bool>> {
        self.take(name, "true or false", parsed)
    }

    /// A list of text, or text with commas.
    pub(crate) fn texts(&mut self, name: &'static str) -> Result<Option<Vec<String>>> {
        self.take(name, "a list of text", |value| match value {
            ScalarValue::List(_) => texts(value),
            other => Some(text(other)?.split(',').map(|s| s.trim().into()).collect()),
        })
    }

    /// A list of text, or one text.
    #[cfg(feature = "netcdf")]
    pub(super) fn patterns(&mut self, name: &'static str) -> Result<Vec<String>> {
        Ok((self.take(name, "text or a list of text", texts)?).unwrap_or_default())
    }

    /// A struct of whole numbers, in its order.
    #[cfg(feature = "netcdf")]
    pub(super) fn named_counts(&mut self, name: &'static str) -> Result<Vec<(String, u64)>> {
        let expected = "a struct of whole numbers, such as {'time': 24}";
        let counts = self.take(name, expected, |value| {
            let (ScalarValue::Struct(fields), values) = (value, children(value)?) else {
                return None;
            };
            let count = |name: &&str| Some((name.to_string(), parsed(values.get(*name)?)?));
            fields.column_names().iter().map(count).collect()
        })?;
        Ok(counts.unwrap_or_default())
    }

    /// A time without a zone is in UTC.
    pub(crate) fn time(&mut self, name: &'static str) -> Result<Option<DateTime<Utc>>> {
        self.take(name, "a timestamp", |value| match text(value) {
            Some(text) => string_to_datetime(&Utc, &text).ok(),
            None if value.data_type().is_temporal() => {
                let zone = match value.data_type() {
                    DataType::Timestamp(_, zone) => zone,
                    _ => None,
                };
                match value.cast_to(&DataType::Timestamp(TimeUnit::Microsecond, zone)) {
                    Ok(ScalarValue::TimestampMicrosecond(Some(micros), _)) => {
                        DateTime::from_timestamp_micros(micros)
                    }
                    _ => None,
                }
            }
            None => None,
        })
    }

    pub(crate) fn duration(&mut self, name: &'static str) -> Result<Option<Duration>> {
        let expected = "an interval of days or less, 0 or more, such as INTERVAL '7 days'";
        self.take(name, expected, span)
    }

    /// A struct of numbers and intervals, none below 0.
    pub(super) fn amounts(&mut self, name: &'static str) -> Result<BTreeMap<String, Amount>> {
        let expected = "a struct of numbers and of intervals of days or less, all 0 or more, such \
                        as {'lat': 0.5, 'time': INTERVAL '1 day'}";
        let amount = |(name, value): (String, ScalarValue)| match span(&value) {
            Some(span) => Some((name, Amount::Span(span))),
            None => Some((
                name,
                Amount::Number(parsed(&value).filter(|it| *it >= 0.0)?),
            )),
        };
        let amounts = self.take(name, expected, |value| {
            let given = children(value)?.into_iter().filter(|it| !it.1.is_null());
            given.map(amount).collect()
        })?;
        Ok(amounts.unwrap_or_default())
    }

    /// A struct of plain values, as text.
    pub(crate) fn settings(&mut self, name: &'static str) -> Result<HashMap<String, String>> {
        let settings = self.take(name, "a struct of plain values", settings)?;
        Ok(settings.unwrap_or_default())
    }

    /// A struct of what [`Self::settings`] takes.
    pub(crate) fn named_settings(
        &mut self,
        name: &'static str,
    ) -> Result<HashMap<String, HashMap<String, String>>> {
        let groups = self.take(name, "a struct of structs", |value| {
            let group = |(name, value)| Some((name, settings(&value)?));
            children(value)?.into_iter().map(group).collect()
        })?;
        Ok(groups.unwrap_or_default())
    }

    pub(crate) fn finish(mut self) -> Result<()> {
        let Some(unknown) = self.values.keys().next() else {
            return Ok(());
        };
        self.known.sort_unstable();
        let (subject, prefix) = (self.subject, self.prefix);
        let known: Vec<_> = self.known.iter().map(|n| format!("{prefix}{n}")).collect();
        Err(Error::InvalidOption(format!(
            "{subject}: unknown option '{prefix}{unknown}'; the options are {}",
            known.join(", ")
        )))
    }
}

pub(super) fn entries(options: &StructArray) -> Result<BTreeMap<String, ScalarValue>> {
    let mut entries = BTreeMap::new();
    for (field, column) in options.fields().iter().zip(options.columns()) {
        let (name, value) = (field.name(), ScalarValue::try_from_array(column, 0)?);
        if entries.insert(name.clone(), value).is_some() {
            return Err(Error::InvalidOption(format!(
                "option '{name}' is given twice"
            )));
        }
    }
    Ok(entries)
}

fn children(value: &ScalarValue) -> Option<BTreeMap<String, ScalarValue>> {
    match value {
        ScalarValue::Struct(fields) => entries(fields).ok(),
        _ => None,
    }
}

fn settings(value: &ScalarValue) -> Option<HashMap<String, String>> {
    let setting = |(name, value)| Some((name, parsed(&value)?));
    children(value)?.into_iter().map(setting).collect()
}

pub(super) fn text(value: &ScalarValue) -> Option<String> {
    value.try_as_str().flatten().map(String::from)
}

pub(super) fn texts(value: &ScalarValue) -> Option<Vec<String>> {
    let ScalarValue::List(list) = value else {
        return Some(vec![text(value)?]);
    };
    let items = list.value(0);
    let item = |index| text(&ScalarValue::try_from_array(&items, index).ok()?);
    (0..items.len()).map(item).collect()
}

/// Goes through text, since that is all that `CREATE EXTERNAL TABLE` gives.
pub(super) fn parsed<T: FromStr>(value: &ScalarValue) -> Option<T> {
    let plain = !value.is_null() && !value.data_type().is_nested();
    plain.then(|| value.to_string().parse().ok()).flatten()
}

fn span(value: &ScalarValue) -> Option<Duration> {
    let interval = match text(value) {
        // Arrow would read a bare number as months.
        Some(text) if text.trim().parse::<f64>().is_ok() => return None,
        Some(text) => parse_interval_month_day_nano(&text).ok()?,
        None if value.data_type().is_temporal() => {
            match value.cast_to(&DataType::Interval(IntervalUnit::MonthDayNano)) {
                Ok(ScalarValue::IntervalMonthDayNano(Some(interval))) => interval,
                _ => return None,
            }
        }
        None => return None,
    };
    let days = chrono::Duration::try_days(interval.days.into())?;
    let total = days.checked_add(&chrono::Duration::nanoseconds(interval.nanoseconds))?;
    total.to_std().ok().filter(|_| interval.months == 0)
}
