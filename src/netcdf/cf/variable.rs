//! One variable, from its stored values to those that xarray gives.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, UInt8Type};

use super::attrs::Attrs;
use super::numbers::Steps;
use super::text;
use super::time::{Times, Way, is_duration, is_time};
use crate::nd::convert::{COORDINATES, Tagged, Values, Variable, dtype_of};
use crate::nd::row::Dimension;
use crate::netcdf::container::{Axis, Container, Kind, Stored, count, runs};
use crate::netcdf::refusal::{Refusal, Result};

/// Up to this many times are looked at together, so that all chunks get one type.
const TIMES_AT_ONCE: u64 = 2 << 20;

/// A variable of a file, and what is known from all of its values.
pub(super) struct Source {
    pub index: usize,
    /// Whether its last dimension is that of the characters of a text.
    pub is_joined: bool,
    pub is_coordinate: bool,
    /// All of its strings, and their dtype.
    strings: Option<(ArrayRef, String)>,
    way: Option<Way>,
}

impl Source {
    pub fn new(index: usize, is_joined: bool) -> Self {
        Self {
            index,
            is_joined,
            is_coordinate: false,
            strings: None,
            way: None,
        }
    }

    /// The axes that it has when it is decoded.
    pub fn axes<'a>(&self, stored: &'a Stored) -> &'a [Axis] {
        &stored.axes[..stored.axes.len() - usize::from(self.is_joined)]
    }

    pub fn has_index(&self, stored: &Stored) -> bool {
        matches!(self.axes(stored), [only] if only.name == stored.name)
    }

    pub fn decode(
        &mut self,
        stored: &Stored,
        container: &dyn Container,
        region: &[Range<u64>],
        lossless: bool,
    ) -> Result<Variable> {
        let axes = self.axes(stored);
        let dims = dimensions(axes, region)?;
        let mut attrs = Attrs::new(&stored.attrs);
        let (values, dtype) = match &stored.kind {
            Kind::Number(number) => {
                describe_storage(stored, &mut attrs);
                self.numbers(stored, number, container, region, &mut attrs)?
            }
            Kind::Char => {
                describe_storage(stored, &mut attrs);
                let joined = stored.axes.get(axes.len());
                if let Some(axis) = joined {
                    attrs.encoding.set("char_dim_name", Tagged::of(&axis.name));
                }
                let bytes = container.read(self.index, stored, region)?;
                let bytes = bytes.as_primitive::<UInt8Type>().values();
                let count = count(&region[..axes.len()]) as usize;
                let width = joined.map(|axis| axis.size as usize);
                text::characters(bytes, count, width, &mut attrs, lossless)?
            }
            Kind::String => self.strings(stored, container, region, &mut attrs, lossless)?,
        };
        if attrs
            .consume(COORDINATES)
            .is_some_and(|it| it.text().is_none())
        {
            return Err(Refusal::declined("coordinates that are not a text"));
        }
        let (attrs, encoding) = attrs.finish()?;
        Ok(Variable {
            name: stored.name.clone(),
            dims,
            dtype: Tagged::of(&dtype),
            pandas: None,
            values,
            attrs,
            encoding,
            is_coordinate: self.is_coordinate,
            has_index: self.has_index(stored),
        })
    }

    fn numbers(
        &mut self,
        stored: &Stored,
        number: &DataType,
        container: &dyn Container,
        region: &[Range<u64>],
        attrs: &mut Attrs<'_>,
    ) -> Result<(Values, String)> {
        let (units, dtype) = (attrs.text("units"), attrs.text("dtype"));
        if units.is_some_and(is_duration) && dtype.is_some_and(|it| it.starts_with("timedelta64")) {
            return Err(Refusal::declined("timedeltas"));
        }
        if attrs.get("_Encoding").is_some() {
            return Err(Refusal::declined("numbers with an _Encoding"));
        }
        let (steps, index) = (Steps::new(number, attrs)?, self.index);
        let read = |region: &[_]| steps.apply(container.read(index, stored, region)?);
        let Some(units) = units.filter(|units| is_time(units)) else {
            let mut values = read(region)?;
            if dtype == Some("bool") {
                attrs.consume("dtype");
                values = cast(&values, &DataType::Boolean)?;
            }
            let dtype = dtype_of(values.data_type());
            return Ok((Values::Plain(values), dtype));
        };
        attrs.consume("units");
        let calendar = attrs.consume("calendar");
        let calendar = calendar.map_or(Some("standard"), |it| it.text());
        let calendar = calendar.filter(|_| dtype != Some("bool"));
        let times = Times::new(
            units,
            calendar.ok_or_else(|| Refusal::declined("its calendar"))?,
        )?;
        let whole = stored.whole();
        if self.way.is_none() && region != whole && count(&whole) <= TIMES_AT_ONCE {
            self.way = Some(times.decode(&read(&whole)?, None)?.2);
        }
        let (values, dtype, _) = times.decode(&read(region)?, self.way)?;
        Ok((values, dtype.into()))
    }

    /// xarray converts strings as it opens a file, and forgets how they were stored.
    fn strings(
        &mut self,
        stored: &Stored,
        container: &dyn Container,
        region: &[Range<u64>],
        attrs: &mut Attrs<'_>,
        lossless: bool,
    ) -> Result<(Values, String)> {
        let (all, unicode) = match &mut self.strings {
            Some(known) => known,
            unknown => {
                let all = container.read(self.index, stored, &stored.whole())?;
                let unicode = text::unicode_type(all.as_string());
                unknown.insert((all, unicode))
            }
        };
        attrs.remove("least_significant_digit");
        let positions = runs(region, &stored.strides(1), 1).flatten();
        let strings = positions.map(|at| all.as_string::<i32>().value(at as usize));
        let decoded = text::strings(strings, unicode, attrs, lossless)?;
        attrs
            .encoding
            .set("dtype", Tagged::of(&("dtype", &unicode)));
        Ok(decoded)
    }
}

/// The entries of the encoding that tell how numbers or characters were stored.
fn describe_storage(stored: &Stored, attrs: &mut Attrs<'_>) {
    let order = if stored.is_big_endian { ">" } else { "<" };
    let dtype = match &stored.kind {
        Kind::Number(number) => dtype_of(number).replace(['<', '>'], order),
        _ => "|S1".into(),
    };
    attrs.encoding.set("dtype", Tagged::of(&("dtype", dtype)));
    for (name, value) in &stored.settings {
        attrs.encoding.set(name, value.clone());
    }
    attrs.consume("least_significant_digit");
    let shape = Tagged::container("tuple", stored.axes.iter().map(|axis| axis.size));
    attrs.encoding.set("original_shape", shape);
}

/// Refuses, before anything is read, a shape that no row can have.
fn dimensions(axes: &[Axis], region: &[Range<u64>]) -> Result<Vec<Dimension>> {
    let region = &region[..axes.len()];
    let too_many = || {
        Refusal::Failed(format!(
            "it is too large: one row holds at most {} values of a variable; cut it into chunks",
            i32::MAX
        ))
    };
    i32::try_from(count(region)).map_err(|_| too_many())?;
    let dims = axes.iter().zip(region).map(|(axis, range)| {
        Ok(Dimension {
            name: axis.name.clone(),
            size: (range.end - range.start)
                .try_into()
                .map_err(|_| too_many())?,
        })
    });
    dims.collect()
}
