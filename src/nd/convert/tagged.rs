//! Values of Python and NumPy as JSON that keeps their types.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use arrow::array::{Array, ArrayData, ArrayRef, Float64Array, Int64Array, make_array};
use arrow::buffer::Buffer;
use arrow::datatypes::DataType;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, Value, to_raw_value};

use crate::{Error, Result};

/// The JSON of one tagged value. It is kept as text, since it may hold what no Rust type can:
/// an integer of any size, or a lone surrogate.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Tagged(Cow<'static, RawValue>);

impl Tagged {
    /// A value that Python has tagged.
    pub fn from_json(json: String) -> Result<Self> {
        let raw = RawValue::from_string(json).map_err(|error| Error::Format(error.to_string()))?;
        Ok(Self(Cow::Owned(raw)))
    }

    /// The JSON.
    pub fn json(&self) -> &str {
        self.0.get()
    }

    /// A boolean, integer, text or `()` as itself, or a tuple whose first item names its form.
    pub(crate) fn of(value: &(impl Serialize + ?Sized)) -> Self {
        let json = to_raw_value(value).expect("tagged values have no objects");
        Self(Cow::Owned(json))
    }

    /// A list, a tuple, a set, or the pairs of a dict.
    pub(crate) fn container<T: Serialize>(form: &str, items: impl IntoIterator<Item = T>) -> Self {
        #[derive(Serialize)]
        #[serde(untagged)]
        enum Part<'a, T> {
            Form(&'a str),
            Item(T),
        }
        let items = items.into_iter().map(Part::Item);
        Self::of(&Vec::from_iter([Part::Form(form)].into_iter().chain(items)))
    }

    /// A NumPy array of one dimension, with these numbers.
    pub(crate) fn array(numbers: &dyn Array) -> Self {
        let dtype = dtype_of(numbers.data_type());
        Self::of(&("array", dtype, [numbers.len()], memory(numbers)))
    }

    /// The NumPy scalar of the one number in `numbers`.
    pub(crate) fn scalar(numbers: &dyn Array) -> Self {
        Self::of(&("scalar", dtype_of(numbers.data_type()), memory(numbers)))
    }

    /// A NumPy scalar of any `dtype`.
    #[cfg(feature = "netcdf")]
    pub(crate) fn of_memory(dtype: &Self, memory: &[u8]) -> Self {
        Self::of(&("scalar", dtype, BASE64_STANDARD.encode(memory)))
    }

    /// NumPy's scalar for bytes.
    #[cfg(feature = "netcdf")]
    pub(crate) fn numpy_bytes(bytes: &[u8]) -> Self {
        Self::of(&("bytes_", BASE64_STANDARD.encode(bytes)))
    }

    /// The numbers of a number, or of a NumPy scalar or array.
    pub(crate) fn numbers(&self) -> Option<ArrayRef> {
        let (dtype, memory) = match self.read::<Value>()? {
            Value::Number(number) if number.is_i64() => {
                return Some(Arc::new(Int64Array::from(vec![number.as_i64()])));
            }
            Value::Number(number) => {
                return Some(Arc::new(Float64Array::from(vec![number.as_f64()])));
            }
            Value::Array(parts) if ["scalar", "array"].contains(&parts.first()?.as_str()?) => {
                let memory = BASE64_STANDARD.decode(parts.last()?.as_str()?).ok()?;
                (parts.get(1)?.as_str()?.to_owned(), memory)
            }
            _ => return None,
        };
        let (numbers, mut memory) = (number_type(&dtype)?, memory);
        let width = numbers.primitive_width()?;
        if dtype != dtype_of(&numbers) {
            memory.chunks_mut(width).for_each(<[u8]>::reverse);
        }
        numbers_in(&numbers, &memory).ok()
    }

    /// The type of numbers that a tagged dtype stands for.
    #[cfg(feature = "netcdf")]
    pub(crate) fn number_type(&self) -> Option<DataType> {
        match self.read::<(&str, Value)>()?.1 {
            Value::Array(parts) if parts.first()? == "annotated" => {
                number_type(parts.get(1)?.as_str()?)
            }
            dtype => number_type(dtype.as_str()?),
        }
    }

    /// Stands for a text attribute, whose value is in the row itself.
    pub(super) fn in_column() -> Self {
        static EMPTY: LazyLock<Tagged> = LazyLock::new(|| Tagged::of(&[(); 0]));
        Self(Cow::Borrowed(&EMPTY.0))
    }

    pub(super) fn is_in_column(&self) -> bool {
        self.json() == "[]"
    }

    /// The value, if its JSON has the shape of a `T`.
    pub(crate) fn read<'a, T: Deserialize<'a>>(&'a self) -> Option<T> {
        serde_json::from_str(self.json()).ok()
    }
}

/// NumPy's type string for a type of numbers, in the machine's byte order.
pub(crate) fn dtype_of(numbers: &DataType) -> String {
    let width = numbers.primitive_width().unwrap_or(1);
    let order = match width {
        1 => '|',
        _ if cfg!(target_endian = "big") => '>',
        _ => '<',
    };
    let kind = match numbers {
        DataType::Boolean => 'b',
        _ if numbers.is_floating() => 'f',
        _ if numbers.is_signed_integer() => 'i',
        _ => 'u',
    };
    String::from_iter([order, kind, char::from(b'0' + width as u8)])
}

/// The reverse, in either byte order.
fn number_type(dtype: &str) -> Option<DataType> {
    use DataType::*;

    Some(match dtype.get(1..)? {
        "f2" => Float16,
        "f4" => Float32,
        "f8" => Float64,
        "i1" => Int8,
        "i2" => Int16,
        "i4" => Int32,
        "i8" => Int64,
        "u1" => UInt8,
        "u2" => UInt16,
        "u4" => UInt32,
        "u8" => UInt64,
        _ => return None,
    })
}

/// The numbers of this type that `memory` holds, in the machine's byte order.
pub(crate) fn numbers_in(number: &DataType, memory: &[u8]) -> Result<ArrayRef> {
    let length = memory.len() / number.primitive_width().unwrap_or(1);
    let data = ArrayData::builder(number.clone()).len(length);
    Ok(make_array(
        data.add_buffer(Buffer::from_slice_ref(memory)).build()?,
    ))
}

fn memory(numbers: &dyn Array) -> String {
    let (data, width) = (numbers.to_data(), numbers.data_type().primitive_width());
    let width = width.unwrap_or(1);
    BASE64_STANDARD.encode(&data.buffers()[0][data.offset() * width..][..data.len() * width])
}
