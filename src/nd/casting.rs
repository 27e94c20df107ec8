//! Which type two unlike types share, under each casting rule.

use std::fmt;
use std::str::FromStr;

use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::TimeUnit;

use super::fields::list_of;
use crate::{Error, Result};

/// What a writer does with a variable or an attribute whose type differs from the table's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Casting {
    /// Refuse it.
    #[default]
    No,
    /// Cast it to the table's type where NumPy calls that safe.
    Safe,
    /// Also cast within a kind, such as float64 to float32.
    SameKind,
    /// Cast it where that is safe, and else widen the table's variable.
    Promote,
    /// Widen variables where no value changes, and attributes always. Times become microseconds.
    Lossless,
}

const NAMES: [(&str, Casting); 5] = [
    ("no", Casting::No),
    ("safe", Casting::Safe),
    ("same_kind", Casting::SameKind),
    ("promote", Casting::Promote),
    ("lossless", Casting::Lossless),
];

impl FromStr for Casting {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let found = NAMES.iter().find(|(name, _)| *name == text);
        found.map(|(_, casting)| *casting).ok_or_else(|| {
            let names = NAMES.map(|(name, _)| name);
            Error::InvalidOption(format!("casting must be one of {names:?}, not {text:?}"))
        })
    }
}

impl fmt::Display for Casting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let found = NAMES.iter().find(|(_, casting)| casting == self);
        f.write_str(found.map_or("", |(name, _)| name))
    }
}

impl Casting {
    /// The type in which values are offered to a table.
    pub(crate) fn offered_type(self, value_type: &DataType) -> DataType {
        match (self, value_type) {
            (Self::Lossless, Timestamp(_, zone)) => Timestamp(TimeUnit::Microsecond, zone.clone()),
            (Self::Lossless, Duration(_)) => Duration(TimeUnit::Microsecond),
            _ => value_type.clone(),
        }
    }

    /// The type of a variable once it also holds `new` values, if the rule allows them.
    pub(crate) fn variable_type(self, stored: &DataType, new: &DataType) -> Option<DataType> {
        match self {
            _ if self.allows(new, stored) => Some(stored.clone()),
            Self::Lossless if self.offered_type(stored) == *new => Some(new.clone()),
            Self::Promote | Self::Lossless => promoted(stored, new),
            _ => None,
        }
    }

    /// The type of an attribute once it also holds `new` values, if the rule allows them.
    pub(crate) fn attribute_type(self, stored: &DataType, new: &DataType) -> Option<DataType> {
        match self {
            _ if stored == new => Some(stored.clone()),
            Self::Lossless if stored.is_string() => Some(stored.clone()),
            Self::Lossless => shared_numbers(stored, new).or(Some(Utf8)),
            _ => self.allows(new, stored).then(|| stored.clone()),
        }
    }

    fn allows(self, from: &DataType, to: &DataType) -> bool {
        match (self, from, to) {
            (Self::No, ..) => from == to,
            (_, List(from), List(to)) => self.allows(from.data_type(), to.data_type()),
            _ if can_cast_safely(from, to) => true,
            (Self::SameKind, ..) => number(from)
                .zip(number(to))
                .is_some_and(|((from, _), (to, _))| from <= to),
            _ => false,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Bool,
    Unsigned,
    Signed,
    Float,
}

/// The kind of a number type and its width in bytes.
fn number(data_type: &DataType) -> Option<(Kind, usize)> {
    let kind = match data_type {
        Boolean => return Some((Kind::Bool, 0)),
        _ if data_type.is_unsigned_integer() => Kind::Unsigned,
        _ if data_type.is_signed_integer() => Kind::Signed,
        _ if data_type.is_floating() => Kind::Float,
        _ => return None,
    };
    Some((kind, data_type.primitive_width()?))
}

/// NumPy's safe cast, which counts any integer as safe in float64.
pub(crate) fn can_cast_safely(from: &DataType, to: &DataType) -> bool {
    if from == to || (from.is_string() && to.is_string()) {
        return true;
    }
    let Some(((from_kind, from_width), (to_kind, to_width))) = number(from).zip(number(to)) else {
        return false;
    };
    from_kind <= to_kind && (from_width < to_width || *to == Float64)
}

/// The smallest number type that safely holds both.
fn promoted(a: &DataType, b: &DataType) -> Option<DataType> {
    [
        UInt8, UInt16, UInt32, UInt64, Int8, Int16, Int32, Int64, Float16, Float32, Float64,
    ]
    .into_iter()
    .find(|to| can_cast_safely(a, to) && can_cast_safely(b, to))
}

/// The same for numbers and lists of numbers. Beside a list, a number is a list of one.
fn shared_numbers(a: &DataType, b: &DataType) -> Option<DataType> {
    let (one, other) = (item_type(a), item_type(b));
    let shared = promoted(one, other).filter(|_| one.is_numeric() && other.is_numeric())?;
    Some(match a.is_nested() || b.is_nested() {
        true => list_of(shared),
        false => shared,
    })
}

/// The type of the items of a list, or else the type itself.
pub(crate) fn item_type(data_type: &DataType) -> &DataType {
    match data_type {
        List(item) => item.data_type(),
        other => other,
    }
}

/// A type as users of NumPy know it, for messages.
pub(crate) fn type_name(data_type: &DataType) -> String {
    match data_type {
        Boolean => "bool".into(),
        Utf8 => "string".into(),
        List(item) => format!("array of {}", type_name(item.data_type())),
        other => other.to_string().to_lowercase(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_share_the_types_that_numpy_gives() {
        let micros = Timestamp(TimeUnit::Microsecond, None);
        let nanos = Timestamp(TimeUnit::Nanosecond, None);
        let cases = [
            (Casting::No, Float64, Float32, None),
            (Casting::Safe, Float64, Int64, Some(Float64)),
            (Casting::Safe, Float32, Int32, None),
            (Casting::Safe, Int8, UInt8, None),
            (Casting::SameKind, Float32, Float64, Some(Float32)),
            (Casting::SameKind, UInt64, Int8, None),
            (Casting::Promote, Int32, Float32, Some(Float64)),
            (Casting::Promote, UInt8, Int8, Some(Int16)),
            (Casting::Promote, UInt64, Int8, Some(Float64)),
            (Casting::Promote, nanos.clone(), micros.clone(), None),
            (Casting::Lossless, nanos, micros.clone(), Some(micros)),
            (Casting::Lossless, Utf8, Float32, None),
        ];
        for (casting, stored, new, shared) in cases {
            let got = casting.variable_type(&stored, &new);
            assert_eq!(got, shared, "{casting}: {new} into {stored}");
        }
    }

    #[test]
    fn only_lossless_widens_attributes() {
        let floats = DataType::new_list(Float32, true);
        let cases = [
            (Casting::Promote, Float32, Float64, None),
            (Casting::Safe, Float32, floats.clone(), None),
            (Casting::Lossless, Int16, Float32, Some(Float32)),
            (Casting::Lossless, Boolean, Int64, Some(Utf8)),
            (
                Casting::Lossless,
                Int16,
                floats.clone(),
                Some(floats.clone()),
            ),
            (Casting::Lossless, floats, Utf8, Some(Utf8)),
        ];
        for (casting, stored, new, shared) in cases {
            let got = casting.attribute_type(&stored, &new);
            assert_eq!(got, shared, "{casting}: {new} into {stored}");
        }
    }
}
