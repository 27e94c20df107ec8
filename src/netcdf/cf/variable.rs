//! One variable, from its stored values to those that xarray gives.

use std::ops::Range;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::UInt8Type;

use super::attrs::Attrs;
use super::numeric::{Choice, Numeric};
use super::{compound, text};
use crate::nd::convert::{
    COORDINATES, Entries, Field, Shown, Tagged, Values, Variable, dtype_of, numbers_in,
};
use crate::nd::row::Dimension;
use crate::netcdf::container::{Axis, Compound, Container, Kind, Stored, count, runs};
use crate::netcdf::refusal::{Refusal, Result};

/// Up to this many numbers are looked at together, so that all chunks get one type.
const NUMBERS_AT_ONCE: u64 = 2 << 20;

/// In the encoding of a variable that had to be renamed.
pub(super) const ORIGINAL_NAME: &str = "original_name";

/// A variable of a file, and what is known from all of its values.
pub(super) struct Source {
    pub index: usize,
    /// Whether its last dimension is that of the characters of a text.
    pub is_joined: bool,
    pub is_coordinate: bool,
    /// The number of its attributes in the file. Any others are inherited.
    pub own_attrs: usize,
    original_name: Option<String>,
    /// All of its strings, and their dtype.
    strings: Option<(ArrayRef, String)>,
    choice: Option<Choice>,
}

impl Source {
    pub fn new(
        index: usize,
        is_joined: bool,
        own_attrs: usize,
        original_name: Option<String>,
    ) -> Self {
        Self {
            index,
            is_joined,
            is_coordinate: false,
            strings: None,
            choice: None,
            own_attrs,
            original_name,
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
            Kind::Number(_) => {
                describe_storage(stored, &mut attrs);
                self.numbers(stored, container, region, &mut attrs, lossless)?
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
            Kind::Compound(compound) => {
                describe_storage(stored, &mut attrs);
                let bytes = container.read(self.index, stored, region)?;
                let bytes = bytes.as_primitive::<UInt8Type>().values();
                (fields(compound, bytes)?, String::new())
            }
        };
        let dtype = match &stored.kind {
            Kind::Compound(compound) => compound::dtype(compound),
            _ => Tagged::of(&dtype),
        };
        if attrs
            .consume(COORDINATES)
            .is_some_and(|it| it.text().is_none())
        {
            return Err(Refusal::declined("coordinates that are not a text"));
        }
        if let Some(name) = &self.original_name {
            attrs.encoding.set(ORIGINAL_NAME, Tagged::of(name));
        }
        let (attrs, encoding) = attrs.finish()?;
        Ok(Variable {
            name: stored.name.clone(),
            dims,
            dtype,
            pandas: None,
            values,
            attrs,
            encoding,
            is_coordinate: self.is_coordinate,
            has_index: self.has_index(stored),
            shown: Shown::default(),
        })
    }

    fn numbers(
        &mut self,
        stored: &Stored,
        container: &dyn Container,
        region: &[Range<u64>],
        attrs: &mut Attrs<'_>,
        lossless: bool,
    ) -> Result<(Values, String)> {
        let (index, whole) = (self.index, stored.whole());
        let read = |region: &[_]| container.read(index, stored, region);
        let numeric = |is_whole| Numeric {
            inherited: &stored.attrs.0[self.own_attrs..],
            lossless,
            is_whole,
        };
        let is_unseen = self.choice.is_none() && region != whole;
        if is_unseen && count(&whole) <= NUMBERS_AT_ONCE && Choice::is_open(&stored.kind, attrs) {
            self.choice = Some(
                numeric(true)
                    .decode(read(&whole)?, &mut attrs.clone(), None)?
                    .2,
            );
        }
        let (values, dtype, _) =
            numeric(region == whole).decode(read(region)?, attrs, self.choice)?;
        Ok((values, dtype))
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

/// No attribute is applied to them.
fn fields(compound: &Compound, bytes: &[u8]) -> Result<Values> {
    let fields = compound::leaves(compound).into_iter().map(|leaf| {
        let bytes = leaf.bytes(bytes.chunks(compound.size));
        let (values, dtype) = match leaf.number_type() {
            Some(number) => (Values::Plain(numbers_in(number, &bytes)?), dtype_of(number)),
            None => {
                let none = Entries::default();
                text::characters(&bytes, bytes.len(), None, &mut Attrs::new(&none), true)?
            }
        };
        Ok(Field {
            name: leaf.name,
            shape: leaf.shape,
            dtype: Tagged::of(&dtype),
            values,
        })
    });
    Ok(Values::Fields(fields.collect::<Result<_>>()?))
}

/// The entries of the encoding that tell how values other than strings were stored.
fn describe_storage(stored: &Stored, attrs: &mut Attrs<'_>) {
    let order = if stored.is_big_endian { ">" } else { "<" };
    let dtype = match (&stored.kind, &stored.user_type) {
        (Kind::Number(number), None) => Tagged::of(&dtype_of(number).replace(['<', '>'], order)),
        (Kind::Number(number), Some(own)) => {
            let labels = ("enum", Tagged::container("dict", &own.labels));
            let metadata = ("dict", labels, ("enum_name", &own.name));
            Tagged::of(&("annotated", dtype_of(number), metadata))
        }
        (Kind::Compound(compound), _) => compound::dtype(compound),
        _ => Tagged::of("|S1"),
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
            name: axis.full_name().into(),
            size: (range.end - range.start)
                .try_into()
                .map_err(|_| too_many())?,
        })
    });
    dims.collect()
}
