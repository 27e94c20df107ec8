//! Text that spells a number, as some tools write attributes.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use arrow::datatypes::DataType;
use serde::{Deserialize, Serialize};

use super::column::used_items;
use super::fields::list_of;

/// CF has the text "1" for the units of a pure number, so this attribute has no numerals.
const UNITS: &str = "units";

/// The types that hold some numerals exactly.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Numeral {
    /// int64 and float64.
    Integer,
    /// Only int64.
    Long,
    /// Only float64.
    Float,
}

impl Numeral {
    /// `None` for a word, for digits with a leading zero, and for more than a number can hold.
    fn of(text: &str) -> Option<Self> {
        let text = text.trim_ascii();
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        match unsigned.as_bytes() {
            [b'0', b'0'..=b'9', ..] => return None,
            [b'0'..=b'9' | b'.', ..] => {}
            _ => return None,
        }
        if let Ok(whole) = text.parse::<i64>() {
            let is_small = whole.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS;
            return Some(if is_small { Self::Integer } else { Self::Long });
        }
        let number = unsigned.parse::<f64>().ok().filter(|it| it.is_finite())?;
        let digits = |text: &str| -> String {
            let mantissa = text.split(['e', 'E']).next().unwrap_or_default();
            mantissa.replace('.', "").trim_matches('0').into()
        };
        let given = digits(unsigned);
        let places = given.len().saturating_sub(1).min(1000);
        (digits(&format!("{number:.places$e}")) == given).then_some(Self::Float)
    }

    /// Of the values of the attribute `key`, if all are numerals or lists of them.
    pub fn of_attribute(key: &str, values: &dyn Array) -> Option<Self> {
        if let Some(list) = values.as_list_opt::<i32>() {
            return Self::of_attribute(key, &used_items(list));
        }
        let texts = values.as_string_opt::<i32>().filter(|_| key != UNITS)?;
        let mut numerals = texts.iter().flatten().map(Self::of);
        let first = numerals.next()??;
        numerals.try_fold(first, |all, next| all.join(next?))
    }

    /// Of the numerals of both.
    pub fn join(self, other: Self) -> Option<Self> {
        match (self, other) {
            (Self::Integer, only) | (only, Self::Integer) => Some(only),
            _ => (self == other).then_some(self),
        }
    }

    /// The type as which text of these numerals goes beside `numbers`, unless that would round it.
    pub fn beside(self, text: &DataType, numbers: &DataType) -> Option<DataType> {
        match (text, numbers) {
            (DataType::List(item), _) => self.beside(item.data_type(), numbers).map(list_of),
            (_, DataType::List(item)) => self.beside(text, item.data_type()),
            _ if !numbers.is_numeric() => None,
            _ if self == Self::Float => Some(DataType::Float64),
            _ if self == Self::Integer => Some(DataType::Int64),
            _ => (numbers.is_integer() && *numbers != DataType::UInt64).then_some(DataType::Int64),
        }
    }
}

/// Numerals as Arrow parses them.
pub(super) fn trimmed(numerals: &StringArray) -> ArrayRef {
    let trimmed = numerals.iter().map(|text| text.map(str::trim_ascii));
    Arc::new(trimmed.collect::<StringArray>())
}

#[cfg(test)]
mod tests {
    use super::Numeral::{self, *};

    #[test]
    fn a_numeral_has_no_leading_zeros_and_converts_exactly() {
        let numerals = [
            (Integer, &["0", "-5", "+5", " 12 ", "9007199254740992"][..]),
            (Long, &["9007199254740993", "-9223372036854775808"]),
            (Float, &["-33.4", "1.50", ".5", "5.", "1e5", "0.0", "1E-7"]),
            (Float, &["33.399999999999999", "100000000000000000000"]),
        ];
        for (kind, texts) in numerals {
            (texts.iter()).for_each(|text| assert_eq!(Numeral::of(text), Some(kind), "{text}"));
        }
        let words = ["", ".", "007", "-01.5", "NaN", "inf", "1,5", "1 2", "5 m"];
        let inexact = [
            "1e400",
            "1e-400",
            "0.30000000000000001234",
            "18446744073709551615",
        ];
        for text in words.into_iter().chain(inexact) {
            assert_eq!(Numeral::of(text), None, "{text}");
        }
    }
}
