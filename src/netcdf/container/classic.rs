//! The classic formats: CDF-1, CDF-2 and CDF-5.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayData, ArrayRef, PrimitiveArray, make_array};
use arrow::buffer::MutableBuffer;
use arrow::datatypes::*;
use hdf5_reader::StorageBuffer;
use hdf5_reader::storage::DynStorage;
use netcdf_reader::classic::data::compute_record_stride;
use netcdf_reader::classic::header::{ClassicHeader, parse_header};
use netcdf_reader::{NcAttrValue, NcAttribute, NcFormat, NcType, NcVariable};

use super::header::{Attr, Axis, Container, Contents, Dim, Header, Kind, Stored, without_nuls};
use super::region::{count, runs};
use crate::nd::convert::Entries;
use crate::netcdf::refusal::{Refusal, Result};

const FIRST_HEADER_BYTES: u64 = 256 << 10;
const MOST_HEADER_BYTES: u64 = 64 << 20;
/// Stretches that lie this close are read together, in windows of a limited size.
const NEAR_BYTES: u64 = 32 << 10;
const WINDOW_BYTES: u64 = 4 << 20;

/// The header of a file that has all its values.
pub(super) struct Parsed {
    header: ClassicHeader,
    /// From one record to the next.
    stride: u64,
    /// Whether only its length tells the number of its records.
    pub is_streaming: bool,
}

struct Classic {
    bytes: DynStorage,
    /// Where each variable begins, and whether it lies in the records.
    places: Vec<(u64, bool)>,
    stride: u64,
}

fn read(bytes: &DynStorage, range: Range<u64>) -> Result<StorageBuffer> {
    let buffer = bytes.read_range(range.start, (range.end - range.start) as usize);
    buffer.map_err(|error| Refusal::Failed(format!("cannot read the file: {error}")))
}

/// `None` for a file of any other format.
pub(super) fn format(bytes: &DynStorage) -> Result<Option<NcFormat>> {
    Ok(match &*read(bytes, 0..bytes.len().min(4))? {
        b"CDF\x01" => Some(NcFormat::Classic),
        b"CDF\x02" => Some(NcFormat::Offset64),
        b"CDF\x05" => Some(NcFormat::Cdf5),
        _ => None,
    })
}

fn damaged(cause: impl std::fmt::Display) -> Refusal {
    Refusal::Failed(format!(
        "the NetCDF header is truncated or damaged: {cause}"
    ))
}

pub(super) fn parse(bytes: &DynStorage, format: NcFormat) -> Result<Parsed> {
    let (length, mut wanted) = (bytes.len(), FIRST_HEADER_BYTES);
    let (mut header, start) = loop {
        let start = read(bytes, 0..wanted.min(length))?;
        match parse_header(&start, format) {
            Ok(header) => break (header, start),
            // Any error may only mean that the header goes on.
            Err(_) if wanted < length.min(MOST_HEADER_BYTES) => wanted *= 16,
            Err(error) => return Err(damaged(error)),
        }
    };
    let stride = compute_record_stride(&header.variables).map_err(damaged)?;
    let count_bytes = if format == NcFormat::Cdf5 { 8 } else { 4 };
    let is_streaming = start[4..][..count_bytes].iter().all(|&byte| byte == 0xff);
    let repeated = header.variables.iter().filter(|it| it.is_record_var);
    let first_record = repeated.map(|variable| variable.data_offset).min();
    if is_streaming {
        // A last record that is not whole counts, and so is found to be cut short.
        let rest = first_record.map_or(0, |first| length.saturating_sub(first));
        header.numrecs = rest.div_ceil(stride.max(1));
    }
    for variable in &mut header.variables {
        if variable
            .dimensions
            .iter()
            .skip(1)
            .any(|dim| dim.is_unlimited)
        {
            return Err(damaged("the unlimited dimension is not a variable's first"));
        }
        for dim in variable
            .dimensions
            .iter_mut()
            .filter(|dim| dim.is_unlimited)
        {
            dim.size = header.numrecs;
        }
    }
    // The NetCDF library would read zeros past the end.
    let ends = header
        .variables
        .iter()
        .map(|variable| end(variable, stride));
    match ends.max() {
        Some(needed) if needed > length => Err(Refusal::Failed(format!(
            "the NetCDF file is truncated: it has {length} of {needed} bytes"
        ))),
        _ => Ok(Parsed {
            header,
            stride,
            is_streaming: is_streaming && first_record.is_some(),
        }),
    }
}

/// Where the values of a variable end.
fn end(variable: &NcVariable, stride: u64) -> u64 {
    let mut sizes = variable.dimensions.iter().map(|dim| dim.size);
    let records = variable.is_record_var.then(|| sizes.next()).flatten();
    let Some(earlier) = records.unwrap_or(1).checked_sub(1) else {
        return 0;
    };
    let size = sizes.fold(kind(&variable.dtype).width(), u64::saturating_mul);
    let start = variable
        .data_offset
        .saturating_add(earlier.saturating_mul(stride));
    start.saturating_add(size)
}

pub(super) fn open(bytes: DynStorage, format: NcFormat) -> Result<Contents> {
    let Parsed { header, stride, .. } = parse(&bytes, format)?;
    let places = header.variables.iter();
    let places = places
        .map(|it| (it.data_offset, it.is_record_var))
        .collect();
    let dims = header.dimensions.into_iter().map(|dim| Dim {
        name: name(dim.name),
        size: if dim.is_unlimited {
            header.numrecs
        } else {
            dim.size
        },
        is_unlimited: dim.is_unlimited,
    });
    let header = Header {
        variables: (header.variables.into_iter().map(variable)).collect::<Result<_>>()?,
        attrs: attributes(header.global_attributes)?,
        dims: dims.collect(),
        path: String::new(),
    };
    let container = Classic {
        bytes,
        places,
        stride,
    };
    Ok(Contents {
        format: match format {
            NcFormat::Classic => "NETCDF3_CLASSIC",
            NcFormat::Offset64 => "NETCDF3_64BIT_OFFSET",
            _ => "NETCDF3_64BIT_DATA",
        },
        groups: vec![(header, Box::new(container))],
        left_out: Vec::new(),
    })
}

/// The NetCDF library ends a name at its first NUL.
fn name(mut name: String) -> String {
    name.truncate(name.find('\0').unwrap_or(name.len()));
    name
}

fn variable(variable: NcVariable) -> Result<Stored> {
    let axes = variable.dimensions.into_iter().map(|dim| Axis {
        name: name(dim.name),
        size: dim.size,
        group: String::new(),
    });
    Ok(Stored {
        attrs: attributes(variable.attributes).map_err(|error| error.about(&variable.name))?,
        name: name(variable.name),
        axes: axes.collect(),
        kind: kind(&variable.dtype),
        is_big_endian: cfg!(target_endian = "big"),
        settings: Vec::new(),
        user_type: None,
    })
}

fn kind(dtype: &NcType) -> Kind {
    Kind::Number(match dtype {
        NcType::Byte => DataType::Int8,
        NcType::Short => DataType::Int16,
        NcType::Int => DataType::Int32,
        NcType::Int64 => DataType::Int64,
        NcType::UByte => DataType::UInt8,
        NcType::UShort => DataType::UInt16,
        NcType::UInt => DataType::UInt32,
        NcType::UInt64 => DataType::UInt64,
        NcType::Float => DataType::Float32,
        NcType::Double => DataType::Float64,
        _ => return Kind::Char,
    })
}

fn attributes(attributes: Vec<NcAttribute>) -> Result<Entries<Attr>> {
    fn numbers<T: ArrowPrimitiveType>(values: Vec<T::Native>) -> Attr {
        Attr::Numbers(Arc::new(PrimitiveArray::<T>::new(values.into(), None)))
    }
    let convert = |attribute: NcAttribute| {
        let name = name(attribute.name);
        let value = match attribute.value {
            // The parser has dropped the NULs at the end, and replaced what is not UTF-8.
            NcAttrValue::Chars(text) if name == "_FillValue" => match text.as_str() {
                "" => Attr::Bytes(vec![0]),
                _ if text.is_ascii() => Attr::Bytes(text.into()),
                _ => return Err(Refusal::declined("a fill character that is not ASCII")),
            },
            NcAttrValue::Chars(text) => Attr::Text(without_nuls(text)),
            NcAttrValue::Bytes(values) => numbers::<Int8Type>(values),
            NcAttrValue::Shorts(values) => numbers::<Int16Type>(values),
            NcAttrValue::Ints(values) => numbers::<Int32Type>(values),
            NcAttrValue::Int64s(values) => numbers::<Int64Type>(values),
            NcAttrValue::UBytes(values) => numbers::<UInt8Type>(values),
            NcAttrValue::UShorts(values) => numbers::<UInt16Type>(values),
            NcAttrValue::UInts(values) => numbers::<UInt32Type>(values),
            NcAttrValue::UInt64s(values) => numbers::<UInt64Type>(values),
            NcAttrValue::Floats(values) => numbers::<Float32Type>(values),
            NcAttrValue::Doubles(values) => numbers::<Float64Type>(values),
            _ => return Err(damaged(format_args!("the type of attribute '{name}'"))),
        };
        Ok((name, value))
    };
    attributes.into_iter().map(convert).collect()
}

impl Container for Classic {
    fn read(&self, index: usize, variable: &Stored, region: &[Range<u64>]) -> Result<ArrayRef> {
        let ((begin, is_repeated), width) = (self.places[index], variable.kind.width());
        let count = count(region) as usize;
        let mut values = MutableBuffer::with_capacity(count * width as usize);
        if count > 0 {
            let mut strides = variable.strides(width);
            if is_repeated {
                strides[0] = self.stride;
            }
            let runs = runs(region, &strides, width);
            self.gather(
                runs.map(|run| begin + run.start..begin + run.end),
                &mut values,
            )?;
        }
        match width {
            2 => in_place(values.typed_data_mut(), u16::from_be),
            4 => in_place(values.typed_data_mut(), u32::from_be),
            8 => in_place(values.typed_data_mut(), u64::from_be),
            _ => {}
        }
        let data_type = match &variable.kind {
            Kind::Number(number) => number.clone(),
            _ => DataType::UInt8,
        };
        let data = ArrayData::builder(data_type).len(count);
        Ok(make_array(data.add_buffer(values.into()).build()?))
    }
}

impl Classic {
    fn gather(&self, runs: impl Iterator<Item = Range<u64>>, to: &mut MutableBuffer) -> Result<()> {
        let mut runs = runs.peekable();
        let mut window: Option<(Range<u64>, StorageBuffer)> = None;
        while let Some(mut run) = runs.next() {
            let next = runs.peek();
            let is_near = next.is_some_and(|next| next.start - run.end < NEAR_BYTES);
            while !run.is_empty() {
                let (held, bytes) = match window.take().filter(|it| it.0.contains(&run.start)) {
                    Some(window) => window,
                    None => {
                        let end = if is_near { self.bytes.len() } else { run.end };
                        let held = run.start..end.min(run.start + WINDOW_BYTES);
                        (held.clone(), read(&self.bytes, held)?)
                    }
                };
                let end = run.end.min(held.end);
                let part = (run.start - held.start) as usize..(end - held.start) as usize;
                to.extend_from_slice(&bytes[part]);
                (run.start, window) = (end, Some((held, bytes)));
            }
        }
        Ok(())
    }
}

fn in_place<T: Copy>(values: &mut [T], convert: impl Fn(T) -> T) {
    values.iter_mut().for_each(|value| *value = convert(*value));
}
