//! A variable of numbers: as times, or as numbers again.

use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::compute::{cast, filter};
use arrow::datatypes::DataType;

use super::attrs::Attrs;
use super::fills::{FILLS, default_fill, differs, exactly};
use super::numbers::{Steps, other_sign, reinterpret};
use super::time::{Times, Way, durations, is_duration, is_time};
use crate::nd::convert::{Values, dtype_of};
use crate::nd::is_exact;
use crate::netcdf::container::{Attr, Kind};
use crate::netcdf::refusal::{Refusal, Result};

/// What the values of a variable decide about their decoding.
#[derive(Debug, Clone, Copy)]
pub(super) enum Choice {
    Times {
        way: Way,
        has_default_fill: bool,
    },
    /// Masking turns integers into floats.
    Numbers {
        is_masked: bool,
    },
}

impl Choice {
    /// Whether the header leaves anything to decide.
    pub fn is_open(kind: &Kind, attrs: &Attrs<'_>) -> bool {
        attrs.text("units").is_some_and(is_time)
            || matches!(kind, Kind::Number(it) if may_round(it, attrs))
    }
}

/// How to decode some stored numbers.
pub(super) struct Numeric<'a> {
    /// The attributes that it has as the bounds of a time.
    pub inherited: &'a [(String, Attr)],
    pub lossless: bool,
    /// Whether the numbers are all that the variable has.
    pub is_whole: bool,
}

type Decoded = (Values, String, Choice);

impl Numeric<'_> {
    /// The values, their dtype, and the choice: the `given` one, or that which suits them.
    pub fn decode(
        &self,
        raw: ArrayRef,
        attrs: &mut Attrs<'_>,
        given: Option<Choice>,
    ) -> Result<Decoded> {
        let (units, dtype) = (attrs.text("units"), attrs.text("dtype"));
        if attrs.get("_Encoding").is_some() {
            return Err(Refusal::declined("numbers with an _Encoding"));
        }
        let timedeltas = units.zip(dtype);
        if let Some((units, dtype)) = timedeltas
            .filter(|(units, dtype)| is_duration(units) && dtype.starts_with("timedelta64"))
        {
            return self.timedeltas(raw, attrs, units, dtype);
        }
        let is_settled = matches!(given, Some(Choice::Numbers { .. }));
        if let Some(units) = units.filter(|units| is_time(units) && !is_settled) {
            let calendar = attrs.get("calendar").map_or(Some("standard"), Attr::text);
            let calendar = calendar.filter(|_| dtype != Some("bool"));
            let times = Times::new(
                units,
                calendar.ok_or_else(|| Refusal::declined("its calendar"))?,
            )?;
            if let Some(times) = &times {
                let mut own = attrs.clone();
                if let Some(decoded) = self.times(times, raw.clone(), &mut own, given)? {
                    *attrs = own;
                    return Ok(decoded);
                }
            }
            // Other chunks may have given times.
            if !self.lossless || (times.is_some() && !self.is_whole) {
                return Err(Refusal::declined(format_args!(
                    "times in '{units}' that are no dates"
                )));
            }
        }
        for (name, _) in self.inherited {
            attrs.remove(name);
        }
        let is_masked = match given {
            Some(Choice::Numbers { is_masked }) => is_masked,
            _ => !(self.lossless && would_round(&raw, attrs)?),
        };
        let mut values = Steps::new(raw.data_type(), attrs, false, is_masked)?.apply(raw)?;
        if dtype == Some("bool") {
            attrs.consume("dtype");
            values = cast(&values, &DataType::Boolean)?;
        }
        let dtype = dtype_of(values.data_type());
        Ok((Values::Plain(values), dtype, Choice::Numbers { is_masked }))
    }

    fn timedeltas(
        &self,
        raw: ArrayRef,
        attrs: &mut Attrs<'_>,
        units: &str,
        dtype: &str,
    ) -> Result<Decoded> {
        let odd =
            || Refusal::declined("timedeltas with fractions, unwritten cells, or over 292 years");
        if let Some((_, Attr::Numbers(fill))) = default_fill(raw.data_type())
            && attrs.get("_FillValue").is_none()
            && differs(&raw, fill)?.is_some()
        {
            return Err(odd());
        }
        let numbers = Steps::new(raw.data_type(), attrs, false, true)?.apply(raw)?;
        let (values, dtype) = durations(&numbers, units, dtype).ok_or_else(odd)?;
        if !(self.lossless || dtype.ends_with("[ns]")) {
            return Err(Refusal::declined(
                "timedeltas in another unit than nanoseconds",
            ));
        }
        attrs.consume("units");
        attrs.remove("dtype");
        Ok((
            Values::Plain(values),
            dtype,
            Choice::Numbers { is_masked: true },
        ))
    }

    /// `None` if some number is beyond any date.
    fn times(
        &self,
        times: &Times,
        raw: ArrayRef,
        attrs: &mut Attrs<'_>,
        given: Option<Choice>,
    ) -> Result<Option<Decoded>> {
        let is_stored_sign = other_sign(raw.data_type(), attrs.text("_Unsigned")).is_none();
        let default = default_fill(raw.data_type())
            .filter(|_| self.lossless && is_stored_sign && attrs.get("_FillValue").is_none());
        let (way, has_default_fill) = match (given, default) {
            (
                Some(Choice::Times {
                    way,
                    has_default_fill,
                }),
                _,
            ) => (Some(way), has_default_fill),
            (_, Some((_, Attr::Numbers(fill)))) => (None, differs(&raw, fill)?.is_some()),
            _ => (None, false),
        };
        if let Some(default) = default.filter(|_| has_default_fill) {
            attrs.assume(default);
        }
        let numbers = Steps::new(raw.data_type(), attrs, true, true)?.apply(raw)?;
        attrs.consume("units");
        attrs.consume("calendar");
        let decoded = times.decode(&numbers, way)?;
        Ok(decoded.map(|(values, dtype, way)| {
            (
                values,
                dtype.into(),
                Choice::Times {
                    way,
                    has_default_fill,
                },
            )
        }))
    }
}

/// Whether masking would give these integers as float64.
fn may_round(stored: &DataType, attrs: &Attrs<'_>) -> bool {
    let has = |name| attrs.get(name).is_some();
    matches!(stored, DataType::Int64 | DataType::UInt64)
        && FILLS.into_iter().any(has)
        && !(has("scale_factor")
            || has("add_offset")
            || attrs.text("units").is_some_and(is_duration))
}

fn would_round(raw: &ArrayRef, attrs: &Attrs<'_>) -> Result<bool> {
    if !may_round(raw.data_type(), attrs) {
        return Ok(false);
    }
    let mut present = raw.clone();
    for name in FILLS {
        if let Some(Attr::Numbers(fills)) = attrs.get(name)
            && let Some(valid) = differs(&present, &exactly(fills, raw.data_type())?)?
        {
            present = filter(&present, &BooleanArray::from(valid.into_inner()))?;
        }
    }
    if let Some(to) = other_sign(raw.data_type(), attrs.text("_Unsigned")) {
        present = reinterpret(&present, &to)?;
    }
    Ok(!is_exact(&present, &DataType::Float64))
}
