//! How a file stored a variable, by what its encoding tells.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;

use crate::Result;
use crate::nd::convert::{Attribute, Tagged, Values, Variable};
use crate::nd::used_items;
use crate::netcdf::cf::fills::FILLS;
use crate::netcdf::cf::numbers::{Packing, floats, other_sign, reinterpret};

/// A decoded variable of numbers or times.
pub(super) struct Storage<'a> {
    pub variable: &'a Variable,
    /// The type in the file, unless it came from none. That of an enum is that of its numbers.
    pub stored: Option<DataType>,
}

impl<'a> Storage<'a> {
    pub fn of(variable: &'a Variable) -> Option<Self> {
        let stored = variable.encoding.get("dtype").and_then(Tagged::number_type);
        matches!(variable.values, Values::Plain(_) | Values::Dates(_))
            .then_some(Self { variable, stored })
    }

    /// The decoded values, if they are numbers.
    pub fn numbers(&self) -> Option<&'a ArrayRef> {
        match &self.variable.values {
            Values::Plain(values) if values.data_type().is_numeric() => Some(values),
            _ => None,
        }
    }

    /// The numbers of an attribute that decoding has left.
    pub fn attribute(&self, name: &str) -> Option<ArrayRef> {
        let Attribute::Other {
            shown: Some(shown), ..
        } = self.variable.attrs.get(name)?
        else {
            return None;
        };
        let numbers = shown
            .as_list_opt()
            .map_or_else(|| shown.clone(), used_items);
        numbers.data_type().is_numeric().then_some(numbers)
    }

    pub fn is_encoded(&self, name: &str) -> bool {
        self.variable.encoding.get(name).is_some()
    }

    /// The numbers of an attribute that decoding has taken.
    pub fn encoded(&self, name: &str) -> Option<ArrayRef> {
        self.variable.encoding.get(name)?.numbers()
    }

    pub fn encoded_text(&self, name: &str) -> Option<String> {
        self.variable.encoding.get(name)?.read()
    }

    pub fn is_packed(&self) -> bool {
        self.is_encoded("scale_factor") || self.is_encoded("add_offset")
    }

    /// Whether it has integers of 64 bits that still hold their fills.
    pub fn is_unmasked(&self) -> bool {
        matches!(self.stored, Some(DataType::Int64 | DataType::UInt64))
            && FILLS
                .iter()
                .any(|name| self.variable.attrs.get(name).is_some())
    }

    /// The type that `_Unsigned` has made of the stored one.
    pub fn signed_as(&self) -> Option<DataType> {
        other_sign(
            self.stored.as_ref()?,
            self.encoded_text("_Unsigned").as_deref(),
        )
    }

    /// What decoding without a mask makes of numbers of the stored type, given that it ends in `to`.
    pub fn decode(&self, raw: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
        let raw = self
            .signed_as()
            .map_or(Ok(raw.clone()), |to| reinterpret(raw, &to))?;
        if !self.is_packed() {
            return Ok(cast(&raw, to)?);
        }
        let first = |name| floats(&self.encoded(name)?).ok()?.first().copied();
        let packing = Packing {
            to: if *to == DataType::Float32 {
                DataType::Float32
            } else {
                DataType::Float64
            },
            scale: first("scale_factor"),
            offset: first("add_offset"),
        };
        Ok(cast(&packing.apply(cast(&raw, &packing.to)?), to)?)
    }
}
