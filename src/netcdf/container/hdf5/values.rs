//! The types and the values of variables.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, PrimitiveArray, StringArray, UInt8Array};
use arrow::datatypes::DataType;
use hdf5_reader::error::Result as Hdf5Result;
use hdf5_reader::{
    ByteOrder, Dataset, Datatype, H5Type, SliceInfo, SliceInfoElem, StringSize, VarLenKind,
};

use crate::netcdf::container::header::{Container, Kind, Stored};
use crate::netcdf::container::region::count;
use crate::netcdf::refusal::{Refusal, Result};

/// Evaluates `$body` with `$T` as Arrow's type for a [`Kind::Number`].
macro_rules! with_number_type {
    ($number:expr, $T:ident => $body:expr) => {
        with_number_type!($number, $T => $body, Int8 Int8Type, Int16 Int16Type, Int32 Int32Type,
            Int64 Int64Type, UInt8 UInt8Type, UInt16 UInt16Type, UInt32 UInt32Type,
            UInt64 UInt64Type, Float32 Float32Type, Float64 Float64Type)
    };
    ($number:expr, $T:ident => $body:expr, $($variant:ident $type:ident),*) => {
        match $number {
            $(arrow::datatypes::DataType::$variant => {
                type $T = arrow::datatypes::$type;
                $body
            })*
            other => Err(Refusal::declined(format_args!("numbers of type {other}"))),
        }
    };
}
pub(super) use with_number_type;

/// `None` for a type that a user has defined, or that only plain HDF5 has.
pub(super) fn kind(datatype: &Datatype) -> Option<Kind> {
    Some(Kind::Number(match *datatype {
        Datatype::FixedPoint { size, signed, .. } => match (size, signed) {
            (1, true) => DataType::Int8,
            (2, true) => DataType::Int16,
            (4, true) => DataType::Int32,
            (8, true) => DataType::Int64,
            (1, false) => DataType::UInt8,
            (2, false) => DataType::UInt16,
            (4, false) => DataType::UInt32,
            (8, false) => DataType::UInt64,
            _ => return None,
        },
        Datatype::FloatingPoint { size: 4, .. } => DataType::Float32,
        Datatype::FloatingPoint { size: 8, .. } => DataType::Float64,
        Datatype::String { ref size, .. } => {
            return match size {
                StringSize::Fixed(1) => Some(Kind::Char),
                StringSize::Fixed(_) => None,
                StringSize::Variable => Some(Kind::String),
            };
        }
        Datatype::VarLen {
            kind: VarLenKind::String,
            ..
        } => return Some(Kind::String),
        _ => return None,
    }))
}

pub(super) fn is_big_endian(datatype: &Datatype) -> bool {
    matches!(datatype,
        Datatype::FixedPoint { byte_order, .. } | Datatype::FloatingPoint { byte_order, .. }
        if *byte_order == ByteOrder::BigEndian)
}

/// The datasets of a header's variables.
pub(super) struct Datasets(pub Vec<Dataset>);

/// A character as the byte that it is: the reader's own strings end at a NUL, and must be UTF-8.
#[derive(Clone)]
struct Character(u8);

impl H5Type for Character {
    fn hdf5_type() -> Datatype {
        u8::hdf5_type()
    }

    fn from_bytes(bytes: &[u8], _: &Datatype) -> Hdf5Result<Self> {
        u8::from_bytes(bytes, &u8::hdf5_type()).map(Self)
    }

    fn element_size(_: &Datatype) -> usize {
        1
    }

    fn decode_vec(raw: &[u8], _: &Datatype, count: usize) -> Option<Hdf5Result<Vec<Self>>> {
        Some(Ok(raw.get(..count)?.iter().copied().map(Self).collect()))
    }
}

/// On a thread of a pool, the other threads of that pool help to decompress.
fn elements<T: H5Type>(dataset: &Dataset, region: &[Range<u64>]) -> Result<Vec<T>> {
    if count(region) == 0 {
        return Ok(Vec::new());
    }
    let lengths = region.iter().map(|range| range.end - range.start);
    let is_whole = lengths.eq(dataset.shape().iter().copied());
    let slice = |range: &Range<u64>| SliceInfoElem::Slice {
        start: range.start,
        end: range.end,
        step: 1,
    };
    let selections = region.iter().map(slice).collect();
    let array = match (
        is_whole,
        rayon::current_thread_index().is_some() && count(region) > 1 << 16,
    ) {
        (true, true) => dataset.read_array_uncached_parallel(),
        (true, false) => dataset.read_array_uncached(),
        (false, true) => dataset.read_slice_parallel(&SliceInfo { selections }),
        (false, false) => dataset.read_slice(&SliceInfo { selections }),
    };
    Ok(array?.into_raw_vec_and_offset().0)
}

impl Container for Datasets {
    fn read(&self, index: usize, variable: &Stored, region: &[Range<u64>]) -> Result<ArrayRef> {
        let dataset = &self.0[index];
        let values: ArrayRef = match &variable.kind {
            Kind::Number(number) => with_number_type!(number, T => {
                let numbers = elements(dataset, region)?;
                Ok(Arc::new(PrimitiveArray::<T>::new(numbers.into(), None)) as ArrayRef)
            })?,
            Kind::Char => {
                let characters = elements::<Character>(dataset, region)?.into_iter();
                Arc::new(UInt8Array::from_iter_values(characters.map(|it| it.0)))
            }
            Kind::String => {
                let strings = dataset.read_strings()?;
                if i32::try_from(strings.iter().map(String::len).sum::<usize>()).is_err() {
                    return Err(Refusal::declined("more than 2 GiB of strings"));
                }
                Arc::new(StringArray::from_iter_values(strings))
            }
        };
        if values.len() as u64 != count(region) {
            return Err(Refusal::Suspect(
                "values that do not fill their shape".into(),
            ));
        }
        Ok(values)
    }
}
