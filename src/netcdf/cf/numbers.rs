//! Unsigned, masked and packed numbers.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, PrimitiveArray, make_array};
use arrow::compute::cast;
use arrow::datatypes::DataType::{self, Float32, Float64, Int64};
use arrow::datatypes::{ArrowPrimitiveType, Float32Type, Float64Type, Int64Type};

use super::attrs::Attrs;
use super::fills::FILLS;
use super::time::is_duration;
use crate::netcdf::container::Attr;
use crate::netcdf::refusal::{Refusal, Result};

/// The steps from the stored numbers of a variable to those that it means.
pub(super) struct Steps {
    /// The type of integers that have the other sign than they are stored with.
    signed_as: Option<DataType>,
    mask: Option<Mask>,
    packing: Option<Packing>,
}

struct Mask {
    to: DataType,
    /// Arrays of any number type. Text matches no number, but still changes the type.
    fills: Vec<ArrayRef>,
}

pub(super) struct Packing {
    pub to: DataType,
    pub scale: Option<f64>,
    pub offset: Option<f64>,
}

/// Whether a fill attribute has any value but NaN.
pub(super) fn names_a_value(fill: &Attr) -> Result<bool> {
    Ok(match fill {
        Attr::Numbers(numbers) => floats(numbers)?.iter().any(|fill| !fill.is_nan()),
        Attr::Texts(texts) => !texts.is_empty(),
        Attr::Text(_) | Attr::Bytes(_) | Attr::Compound(..) => true,
    })
}

impl Steps {
    /// Consumes the attributes that describe them, but the fills only if it `masks`.
    pub fn new(
        stored: &DataType,
        attrs: &mut Attrs<'_>,
        is_time: bool,
        masks: bool,
    ) -> Result<Self> {
        let (mut fills, mut is_masked, mut has_fill) = (Vec::new(), false, false);
        let signed_as = other_sign(stored, attrs.text("_Unsigned"));
        for name in FILLS {
            let Some(fill) = attrs.get(name).filter(|_| masks) else {
                continue;
            };
            let names_a_value = names_a_value(fill)?;
            if !names_a_value && stored.is_integer() {
                attrs.remove(name);
                continue;
            }
            attrs.consume(name);
            (is_masked, has_fill) = (is_masked || names_a_value, true);
            match (fill, signed_as.as_ref().filter(|_| name == "_FillValue")) {
                (Attr::Numbers(fill), None) => fills.push(fill.clone()),
                (Attr::Numbers(fill), Some(to))
                    if fill.data_type() == stored && fill.len() == 1 =>
                {
                    fills.push(reinterpret(fill, to)?);
                }
                (Attr::Text(_) | Attr::Texts(_), None) => {}
                _ => return Err(Refusal::declined("a _FillValue of another type")),
            }
        }
        attrs.consume("_Unsigned");
        let mut current = signed_as.clone().unwrap_or_else(|| stored.clone());

        let [scale, offset] = ["scale_factor", "add_offset"].map(|name| attrs.consume(name));
        let (scale, offset) = (scalar(scale)?, scalar(offset)?);
        let is_packed = scale.is_some() || offset.is_some();
        let units = attrs.text("units").unwrap_or_default();
        let is_temporal = is_time || is_duration(units);
        let mut mask = None;
        if is_masked {
            current = match current {
                _ if is_packed => unpacked_type(&current, scale, offset)?,
                Float32 | Float64 => current,
                DataType::UInt64 if is_temporal => {
                    return Err(Refusal::declined("masked times of type uint64"));
                }
                _ if is_temporal => Int64,
                _ if current.primitive_width() <= Some(2) => Float32,
                _ => Float64,
            };
            if signed_as.is_some() && current == Float32 && stored.primitive_width() > Some(2) {
                return Err(Refusal::declined(
                    "wide unsigned integers, packed as float32",
                ));
            }
            let to = current.clone();
            mask = Some(Mask { to, fills });
        }
        if is_packed && (!has_fill || is_temporal) {
            current = unpacked_type(&current, scale, offset)?;
        }
        let packing = Packing {
            to: current,
            scale: scale.map(floats).transpose()?.map(|only| only[0]),
            offset: offset.map(floats).transpose()?.map(|only| only[0]),
        };
        Ok(Self {
            signed_as,
            mask,
            packing: is_packed.then_some(packing),
        })
    }

    pub fn apply(&self, mut values: ArrayRef) -> Result<ArrayRef> {
        if let Some(to) = &self.signed_as {
            values = reinterpret(&values, to)?;
        }
        if let Some(mask) = &self.mask {
            values = mask.apply(into_type(values, &mask.to)?)?;
        }
        if let Some(packing) = &self.packing {
            values = packing.apply(into_type(values, &packing.to)?);
        }
        Ok(values)
    }
}

pub(super) fn other_sign(stored: &DataType, unsigned: Option<&str>) -> Option<DataType> {
    use DataType::*;

    let pairs = [
        (Int8, UInt8),
        (Int16, UInt16),
        (Int32, UInt32),
        (Int64, UInt64),
    ];
    pairs.into_iter().find_map(|(signed, not)| match unsigned? {
        "true" | "True" => (*stored == signed).then_some(not),
        "false" => (*stored == not).then_some(signed),
        _ => None,
    })
}

fn scalar(attribute: Option<&Attr>) -> Result<Option<&ArrayRef>> {
    match attribute {
        None => Ok(None),
        Some(Attr::Numbers(number)) if number.len() == 1 => Ok(Some(number)),
        Some(_) => Err(Refusal::declined(
            "a scale or offset that is not one number",
        )),
    }
}

fn unpacked_type(
    packed: &DataType,
    scale: Option<&ArrayRef>,
    offset: Option<&ArrayRef>,
) -> Result<DataType> {
    let is_32_bits = matches!(packed, DataType::Int32 | DataType::UInt32);
    match [scale, offset].map(|number| number.map(|it| it.data_type())) {
        [Some(Float32), Some(Float32)] if !is_32_bits => Ok(Float32),
        [Some(Float32), None] => Ok(Float32),
        [_, Some(_)] | [Some(Float64), None] => Ok(Float64),
        _ => Err(Refusal::declined("an integer scale without an offset")),
    }
}

impl Mask {
    /// NumPy compares after the cast, in a type that holds both sides: float64 1e20 misses float32.
    fn apply(&self, mut values: ArrayRef) -> Result<ArrayRef> {
        for fills in &self.fills {
            if self.to == Int64 && fills.data_type().is_integer() {
                for fill in cast(fills, &Int64)?
                    .as_primitive::<Int64Type>()
                    .iter()
                    .flatten()
                {
                    values = map::<Int64Type>(values, |it| if it == fill { i64::MIN } else { it });
                }
                continue;
            }
            for fill in floats(fills)?.into_iter().filter(|fill| !fill.is_nan()) {
                let narrow = fill as f32;
                values = match self.to {
                    Float32 if f64::from(narrow) != fill => values,
                    Float32 => {
                        map::<Float32Type>(values, |it| if it == narrow { f32::NAN } else { it })
                    }
                    Float64 => {
                        map::<Float64Type>(values, |it| if it == fill { f64::NAN } else { it })
                    }
                    _ => {
                        map::<Int64Type>(values, |it| if it as f64 == fill { i64::MIN } else { it })
                    }
                };
            }
        }
        Ok(values)
    }
}

impl Packing {
    /// Each of the two steps rounds. For two float32, doing it in float64 first changes nothing.
    pub fn apply(&self, values: ArrayRef) -> ArrayRef {
        // Adding −0.0 keeps the sign of a zero.
        let (scale, offset) = (self.scale.unwrap_or(1.0), self.offset.unwrap_or(-0.0));
        match self.to {
            Float32 => map::<Float32Type>(values, |value| {
                (f64::from((f64::from(value) * scale) as f32) + offset) as f32
            }),
            _ => map::<Float64Type>(values, |value| value * scale + offset),
        }
    }
}

pub(super) fn floats(numbers: &ArrayRef) -> crate::Result<Vec<f64>> {
    Ok(cast(numbers, &Float64)?
        .as_primitive::<Float64Type>()
        .values()
        .to_vec())
}

pub(super) fn reinterpret(integers: &ArrayRef, to: &DataType) -> crate::Result<ArrayRef> {
    let data = integers.to_data().into_builder().data_type(to.clone());
    Ok(make_array(data.build()?))
}

fn into_type(values: ArrayRef, to: &DataType) -> Result<ArrayRef> {
    match values.data_type() == to {
        true => Ok(values),
        false => Ok(cast(&values, to)?),
    }
}

/// In place, if nobody else holds the values.
fn map<T: ArrowPrimitiveType>(values: ArrayRef, op: impl Fn(T::Native) -> T::Native) -> ArrayRef {
    let typed: PrimitiveArray<T> = values.as_primitive().clone();
    drop(values);
    Arc::new(typed.unary_mut(&op).unwrap_or_else(|it| it.unary(&op)))
}
