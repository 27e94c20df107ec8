//! The values of a type as consecutive integer keys, and how they compare with a literal.

use std::cmp::Ordering;
use std::fmt;
use std::ops::Range;

use arrow::array::timezone::Tz;
use arrow::compute::kernels::cast_utils::{string_to_datetime, string_to_time_nanoseconds};
use arrow::datatypes::{DataType, TimeUnit};
use half::f16;

const NANOS_PER_SECOND: i128 = 1_000_000_000;

/// A constant that elements are compared with. Times are in nanoseconds.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Literal {
    Bool(bool),
    Integer(i128),
    Float(f64),
    Text(String),
    Instant(i128),
    TimeOfDay(i128),
    Duration(i128),
}

impl Literal {
    /// The literal for `ticks` of the temporal type `data_type`.
    pub(crate) fn temporal(data_type: &DataType, ticks: i64) -> Option<Self> {
        let nanos = i128::from(ticks) * nanos_per_tick(data_type)?;
        Some(match data_type {
            DataType::Duration(_) => Self::Duration(nanos),
            DataType::Time32(_) | DataType::Time64(_) => Self::TimeOfDay(nanos),
            _ => Self::Instant(nanos),
        })
    }
}

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => write!(f, "the boolean {value}"),
            Self::Integer(value) => write!(f, "the number {value}"),
            Self::Float(value) => write!(f, "the number {value}"),
            Self::Text(value) => write!(f, "the text '{value}'"),
            Self::Instant(_) => f.write_str("a timestamp"),
            Self::TimeOfDay(_) => f.write_str("a time of day"),
            Self::Duration(_) => f.write_str("a duration"),
        }
    }
}

/// How floats compare. Both orders widen to float64 first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Order {
    /// As in NumPy: the two zeros are equal, and NaN is unordered.
    Ieee,
    /// As in DataFusion: -0.0 is below 0.0, and NaN is above everything.
    Total,
}

/// A primitive value with an integer key in the same order. The key of NaN is outside [`keys`].
pub(super) trait Keyed: Copy {
    type Key: Copy + Ord + TryFrom<i128>;
    fn key(self) -> Self::Key;
}

macro_rules! integer_keys {
    ($($native:ty),*) => {$(
        impl Keyed for $native {
            type Key = Self;
            #[inline(always)]
            fn key(self) -> Self {
                self
            }
        }
    )*};
}
integer_keys!(i8, i16, i32, i64, u8, u16, u32, u64);

macro_rules! float_keys {
    ($($native:ty => $key:ty),*) => {$(
        impl Keyed for $native {
            type Key = $key;
            /// Flips the magnitude of negative numbers, which is its own inverse.
            #[inline(always)]
            fn key(self) -> $key {
                let bits = self.to_bits() as $key;
                bits ^ ((bits >> (<$key>::BITS - 1)) & <$key>::MAX)
            }
        }
    )*};
}
float_keys!(f16 => i16, f32 => i32, f64 => i64);

/// The keys of all values of `data_type` but NaN, if the type has keys.
pub(super) fn keys(data_type: &DataType) -> Option<Range<i128>> {
    let around_zero = |greatest: i128| -greatest - 1..greatest + 1;
    Some(match data_type {
        DataType::Boolean => 0..2,
        DataType::Float16 => around_zero(f16::INFINITY.key().into()),
        DataType::Float32 => around_zero(f32::INFINITY.key().into()),
        DataType::Float64 => around_zero(f64::INFINITY.key().into()),
        other if other.is_unsigned_integer() => 0..1 << (8 * other.primitive_width()?),
        other if other.is_signed_integer() || nanos_per_tick(other).is_some() => {
            around_zero((1 << (8 * other.primitive_width()? - 1)) - 1)
        }
        _ => return None,
    })
}

/// The keys that equal `literal`. If none does, the range is empty and lies where the literal
/// belongs. `None` if the literal is of another kind than the values.
pub(super) fn equal_keys(
    data_type: &DataType,
    literal: &Literal,
    order: Order,
) -> Option<Range<i128>> {
    let all = keys(data_type)?;
    let search = |compare: &dyn Fn(i128) -> Ordering| {
        first(&all, |key| compare(key).is_ge())..first(&all, |key| compare(key).is_gt())
    };
    let as_floats = |literal: f64| {
        search(&|key| {
            let value = as_float(data_type, key);
            match order {
                Order::Ieee if value == literal => Ordering::Equal,
                _ => value.total_cmp(&literal),
            }
        })
    };
    match *literal {
        Literal::Bool(value) if *data_type == DataType::Boolean => {
            Some(search(&|key| key.cmp(&value.into())))
        }
        Literal::Integer(value) if data_type.is_integer() => Some(search(&|key| key.cmp(&value))),
        Literal::Integer(value) if data_type.is_floating() => Some(as_floats(value as f64)),
        Literal::Float(value) if data_type.is_integer() || data_type.is_floating() => {
            Some(as_floats(value))
        }
        _ => {
            let (tick, nanos) = (nanos_per_tick(data_type)?, as_nanos(data_type, literal)?);
            Some(search(&|key| (key * tick).cmp(&nanos)))
        }
    }
}

/// The first key for which the monotone `holds` is true, or the end of `keys`.
fn first(keys: &Range<i128>, holds: impl Fn(i128) -> bool) -> i128 {
    let (mut low, mut high) = (keys.start, keys.end);
    while low < high {
        let middle = low + (high - low) / 2;
        if holds(middle) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    low
}

fn as_float(data_type: &DataType, key: i128) -> f64 {
    match data_type {
        DataType::Float16 => f16::from_bits(f16::from_bits(key as u16).key() as u16).into(),
        DataType::Float32 => f32::from_bits(f32::from_bits(key as u32).key() as u32).into(),
        DataType::Float64 => f64::from_bits(f64::from_bits(key as u64).key() as u64),
        _ => key as f64,
    }
}

fn nanos_per_tick(data_type: &DataType) -> Option<i128> {
    use DataType::{Date32, Date64, Duration, Time32, Time64, Timestamp};
    match data_type {
        Date32 => Some(86_400 * NANOS_PER_SECOND),
        Date64 => Some(1_000_000),
        Timestamp(unit, _) | Duration(unit) | Time32(unit) | Time64(unit) => Some(match unit {
            TimeUnit::Second => NANOS_PER_SECOND,
            TimeUnit::Millisecond => 1_000_000,
            TimeUnit::Microsecond => 1_000,
            TimeUnit::Nanosecond => 1,
        }),
        _ => None,
    }
}

fn as_nanos(data_type: &DataType, literal: &Literal) -> Option<i128> {
    use DataType::{Date32, Date64, Duration, Time32, Time64, Timestamp};
    match (data_type, literal) {
        (Timestamp(..) | Date32 | Date64, Literal::Instant(nanos))
        | (Time32(_) | Time64(_), Literal::TimeOfDay(nanos))
        | (Duration(_), Literal::Duration(nanos)) => Some(*nanos),
        (Time32(_) | Time64(_), Literal::Text(text)) => {
            string_to_time_nanoseconds(text).ok().map(i128::from)
        }
        (Timestamp(_, Some(zone)), Literal::Text(text)) => parse_instant(text, zone),
        (Timestamp(..) | Date32 | Date64, Literal::Text(text)) => parse_instant(text, "+00:00"),
        _ => None,
    }
}

fn parse_instant(text: &str, zone: &str) -> Option<i128> {
    let instant = string_to_datetime(&zone.parse::<Tz>().ok()?, text).ok()?;
    let seconds = i128::from(instant.timestamp());
    Some(seconds * NANOS_PER_SECOND + i128::from(instant.timestamp_subsec_nanos()))
}
