//! The values of variables.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, PrimitiveArray, StringArray, UInt8Array};
use hdf5_reader::error::Result as Hdf5Result;
use hdf5_reader::{Dataset, Datatype, H5Type, SliceInfo, SliceInfoElem};

use super::types::{kind, without_labels};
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

/// The number of an enum's value.
#[derive(Clone)]
struct Labelled<T>(T);

impl<T: H5Type> H5Type for Labelled<T> {
    fn hdf5_type() -> Datatype {
        T::hdf5_type()
    }

    fn from_bytes(bytes: &[u8], datatype: &Datatype) -> Hdf5Result<Self> {
        T::from_bytes(bytes, without_labels(datatype)).map(Self)
    }

    fn element_size(datatype: &Datatype) -> usize {
        T::element_size(without_labels(datatype))
    }
}

/// The bytes of one compound value.
#[derive(Clone)]
struct Fields(Box<[u8]>);

impl H5Type for Fields {
    fn hdf5_type() -> Datatype {
        u8::hdf5_type()
    }

    fn from_bytes(bytes: &[u8], _: &Datatype) -> Hdf5Result<Self> {
        Ok(Self(bytes.into()))
    }

    fn element_size(datatype: &Datatype) -> usize {
        kind(datatype).map_or(1, |kind| kind.width() as usize)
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
        let (dataset, mut items) = (&self.0[index], 1);
        let values: ArrayRef = match &variable.kind {
            Kind::Number(number) => with_number_type!(number, T => {
                let numbers = match variable.user_type {
                    None => elements(dataset, region)?,
                    Some(_) => elements(dataset, region)?.into_iter().map(|Labelled(it)| it).collect(),
                };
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
            Kind::Compound(compound) => {
                items = compound.size as u64;
                Arc::new(UInt8Array::from(match region == variable.whole() {
                    true => dataset.read_raw_bytes()?,
                    false => (elements(dataset, region)?.into_iter())
                        .flat_map(|Fields(it)| it)
                        .collect(),
                }))
            }
        };
        if values.len() as u64 != count(region).saturating_mul(items) {
            return Err(Refusal::Suspect(
                "values that do not fill their shape".into(),
            ));
        }
        Ok(values)
    }
}
