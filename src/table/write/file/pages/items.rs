//! The items of a page as bytes, whatever their type.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, LargeBinaryArray, make_array};
use arrow::buffer::{BooleanBuffer, Buffer, MutableBuffer, NullBuffer};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use lance_encoding::format::EncodingUtils;
use lance_encoding::format::metadata::CompressiveEncoding;

use crate::Result;

pub(super) enum Items {
    Bits(BooleanBuffer),
    Fixed {
        bytes: Buffer,
        width: usize,
    },
    /// Text or bytes, whose type has offsets of `offset_width` bytes.
    Variable {
        values: LargeBinaryArray,
        offset_width: usize,
    },
}

fn fixed_width(data_type: &DataType) -> Option<usize> {
    match data_type {
        DataType::FixedSizeBinary(width @ 1..) => Some(*width as usize),
        other => other.primitive_width(),
    }
}

fn offset_width(data_type: &DataType) -> Option<usize> {
    match data_type {
        DataType::Utf8 | DataType::Binary => Some(4),
        DataType::LargeUtf8 | DataType::LargeBinary => Some(8),
        _ => None,
    }
}

/// `array` without nulls, and with zeros or empty text where `nulls` has them. What lies there is
/// never read, and may be noise.
pub(super) fn blanked(array: ArrayRef, nulls: Option<&NullBuffer>) -> Result<ArrayRef> {
    let Some(nulls) = nulls else {
        return Ok(array);
    };
    Ok(match Items::of(&array)? {
        Items::Bits(bits) => Arc::new(BooleanArray::new(&bits & nulls.inner(), None)),
        Items::Fixed { bytes, width } => {
            let mut kept = MutableBuffer::from_len_zeroed(bytes.len());
            for (start, end) in nulls.valid_slices() {
                let valid = start * width..end * width;
                kept[valid.clone()].copy_from_slice(&bytes[valid]);
            }
            let data = array.to_data().into_builder().offset(0).nulls(None);
            make_array(data.buffers(vec![kept.into()]).build()?)
        }
        Items::Variable { values, .. } => {
            let kept = (nulls.iter().enumerate())
                .map(|(item, is_valid)| if is_valid { values.value(item) } else { &[] });
            cast(&LargeBinaryArray::from_iter_values(kept), array.data_type())?
        }
    })
}

impl Items {
    pub fn can_hold(data_type: &DataType) -> bool {
        *data_type == DataType::Boolean
            || fixed_width(data_type).or(offset_width(data_type)).is_some()
    }

    pub fn of(array: &dyn Array) -> Result<Self> {
        let data_type = array.data_type();
        Ok(match (fixed_width(data_type), offset_width(data_type)) {
            (Some(width), _) => {
                let data = array.to_data();
                let (start, len) = (data.offset() * width, data.len() * width);
                let bytes = data.buffers()[0].slice_with_length(start, len);
                Self::Fixed { bytes, width }
            }
            (_, Some(offset_width)) => Self::Variable {
                values: cast(array, &DataType::LargeBinary)?.as_binary().clone(),
                offset_width,
            },
            _ => Self::Bits(array.as_boolean().values().clone()),
        })
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Bits(bits) => bits.len(),
            Self::Fixed { bytes, width } => bytes.len() / width,
            Self::Variable { values, .. } => values.len(),
        }
    }

    /// Their size in the plain form.
    pub fn bytes(&self) -> usize {
        self.bytes_of(0..self.len())
    }

    pub fn bytes_of(&self, items: Range<usize>) -> usize {
        match self {
            Self::Bits(_) => items.len().div_ceil(8),
            Self::Fixed { width, .. } => items.len() * width,
            Self::Variable {
                values,
                offset_width,
            } => {
                let offsets = values.value_offsets();
                (offsets[items.end] - offsets[items.start]) as usize + items.len() * offset_width
            }
        }
    }

    /// The bytes of each, if that is fixed.
    pub fn width(&self) -> Option<usize> {
        match self {
            Self::Fixed { width, .. } => Some(*width),
            _ => None,
        }
    }

    pub fn are_equal(&self) -> bool {
        match self {
            Self::Bits(bits) => bits.count_set_bits() % bits.len() == 0,
            Self::Fixed { bytes, width } => bytes[*width..] == bytes[..bytes.len() - width],
            Self::Variable { values, .. } => {
                (1..values.len()).all(|item| values.value(item) == values.value(0))
            }
        }
    }

    /// How Lance names the plain form.
    pub fn description(&self) -> CompressiveEncoding {
        let flat = |bits: usize| EncodingUtils::flat(bits as u64, None);
        match self {
            Self::Bits(_) => flat(1),
            Self::Fixed { width, .. } => flat(8 * width),
            Self::Variable { offset_width, .. } => {
                EncodingUtils::variable(flat(8 * offset_width), None)
            }
        }
    }

    /// Some items in the plain form of a block. Text follows its offsets within the block.
    pub fn plain(&self, items: Range<usize>) -> Buffer {
        match self {
            Self::Bits(bits) => bits.slice(items.start, items.len()).sliced(),
            Self::Fixed { bytes, width } => {
                bytes.slice_with_length(items.start * width, items.len() * width)
            }
            Self::Variable {
                values,
                offset_width,
            } => {
                let offsets = &values.value_offsets()[items.start..=items.end];
                let text = &values.value_data()[offsets[0] as usize..offsets[items.len()] as usize];
                let shift = (offsets.len() * offset_width) as i64 - offsets[0];
                let mut block = Vec::with_capacity((offsets.len() + 1) * offset_width + text.len());
                for offset in offsets {
                    block.extend_from_slice(&(offset + shift).to_le_bytes()[..*offset_width]);
                }
                block.extend_from_slice(text);
                block.resize(block.len().next_multiple_of(*offset_width), 0);
                block.into()
            }
        }
    }
}
