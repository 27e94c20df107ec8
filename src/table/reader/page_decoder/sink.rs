//! Collects decoded items into one array.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, DictionaryArray, NullBufferBuilder, UInt8Array, UInt32Array,
    make_array, new_empty_array,
};
use arrow::buffer::{BooleanBuffer, MutableBuffer, NullBuffer, ScalarBuffer};
use arrow::compute::concat;
use arrow::datatypes::{ArrowNativeType, DataType};
use lance_encoding::data::{DataBlock, FixedWidthDataBlock};

use super::levels::malformed;
use crate::Result;
use crate::nd::simd::vectorized;

pub(super) struct Sink {
    item_type: DataType,
    output: Output,
    nulls: NullBufferBuilder,
}

enum Output {
    /// Values of `width` bytes, which the current page may hold as keys into `dictionary`.
    Fixed {
        bytes: MutableBuffer,
        width: usize,
        dictionary: Option<FixedWidthDataBlock>,
    },
    /// Keys into the dictionaries of all pages, of which the current one covers `entries`.
    Text {
        keys: Keys,
        dictionaries: Vec<ArrayRef>,
        entries: Range<u32>,
    },
}

enum Keys {
    Narrow(Vec<u8>),
    Wide(Vec<u32>),
}

impl Sink {
    /// A sink for `items` items, from pages whose dictionaries have `entries` entries in all.
    pub(super) fn new(item_type: &DataType, items: usize, entries: usize) -> Self {
        let output = match item_type.primitive_width() {
            Some(width) => Output::Fixed {
                bytes: MutableBuffer::new(items * width),
                width,
                dictionary: None,
            },
            None => Output::Text {
                keys: match entries {
                    ..=256 => Keys::Narrow(Vec::with_capacity(items)),
                    _ => Keys::Wide(Vec::with_capacity(items)),
                },
                dictionaries: vec![new_empty_array(item_type)],
                entries: 0..0,
            },
        };
        Self {
            item_type: item_type.clone(),
            output,
            nulls: NullBufferBuilder::new(items),
        }
    }

    pub(super) fn start_page(&mut self, page_dictionary: Option<DataBlock>) -> Result<()> {
        match &mut self.output {
            Output::Fixed {
                dictionary, width, ..
            } => {
                let fixed = |block: DataBlock| {
                    let block = block.as_fixed_width();
                    block
                        .filter(|block| block.bits_per_value == 8 * *width as u64)
                        .ok_or_else(malformed)
                };
                *dictionary = page_dictionary.map(fixed).transpose()?;
            }
            Output::Text {
                dictionaries,
                entries,
                ..
            } => {
                let text = page_dictionary.ok_or_else(malformed)?;
                let text = make_array(text.into_arrow(self.item_type.clone(), true)?);
                *entries = entries.end..entries.end + text.len() as u32;
                dictionaries.push(text);
            }
        }
        Ok(())
    }

    /// Adds `range` of the items of a block. `valid` tells which of them are not null.
    pub(super) fn append(
        &mut self,
        block: &FixedWidthDataBlock,
        valid: Option<&BooleanBuffer>,
        range: Range<usize>,
    ) -> Result<()> {
        match valid {
            Some(valid) => self
                .nulls
                .append_buffer(&NullBuffer::new(valid.slice(range.start, range.len()))),
            None => self.nulls.append_n_non_nulls(range.len()),
        }
        match &mut self.output {
            Output::Fixed {
                bytes,
                width,
                dictionary: None,
            } => {
                let values = block.data.get(range.start * *width..range.end * *width);
                let values = values.filter(|_| block.bits_per_value == 8 * *width as u64);
                bytes.extend_from_slice(values.ok_or_else(malformed)?);
            }
            Output::Fixed {
                bytes,
                width,
                dictionary: Some(dictionary),
            } => {
                let keys = keys_of(block, range, dictionary.num_values)?;
                match width {
                    1 => look_up::<u8>(dictionary, &keys, bytes),
                    2 => look_up::<u16>(dictionary, &keys, bytes),
                    4 => look_up::<u32>(dictionary, &keys, bytes),
                    _ => look_up::<u64>(dictionary, &keys, bytes),
                }
            }
            Output::Text { keys, entries, .. } => {
                let (found, first) = (keys_of(block, range, entries.len() as u64)?, entries.start);
                match keys {
                    Keys::Narrow(keys) => keys.extend(found.iter().map(|key| (first + key) as u8)),
                    Keys::Wide(keys) => keys.extend(found.iter().map(|key| first + key)),
                }
            }
        }
        Ok(())
    }

    /// Adds `count` items whose bytes are `value`.
    pub(super) fn repeat(&mut self, value: &[u8], count: usize) -> Result<()> {
        let Output::Fixed { bytes, .. } = &mut self.output else {
            return Err(malformed());
        };
        bytes.repeat_slice_n_times(value, count);
        self.nulls.append_n_non_nulls(count);
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<ArrayRef> {
        let len = self.nulls.len();
        let nulls = self.nulls.finish().filter(|nulls| nulls.null_count() > 0);
        Ok(match self.output {
            Output::Fixed { bytes, .. } => {
                let data = ArrayData::builder(self.item_type).len(len).nulls(nulls);
                make_array(data.add_buffer(bytes.into()).build()?)
            }
            Output::Text {
                keys, dictionaries, ..
            } => {
                let entries = concat(&dictionaries.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
                match keys {
                    Keys::Narrow(keys) => Arc::new(DictionaryArray::try_new(
                        UInt8Array::new(keys.into(), nulls),
                        entries,
                    )?),
                    Keys::Wide(keys) => Arc::new(DictionaryArray::try_new(
                        UInt32Array::new(keys.into(), nulls),
                        entries,
                    )?),
                }
            }
        })
    }
}

/// `range` of a block of keys, each of which must be below `entries`.
fn keys_of(
    block: &FixedWidthDataBlock,
    range: Range<usize>,
    entries: u64,
) -> Result<ScalarBuffer<u32>> {
    fn converted<T: ArrowNativeType>(
        block: &FixedWidthDataBlock,
        range: Range<usize>,
    ) -> ScalarBuffer<u32> {
        let keys = block.data.borrow_to_typed_slice::<T>();
        keys[range]
            .iter()
            .map(|key| u32::try_from(key.as_usize()).unwrap_or(u32::MAX))
            .collect()
    }
    let keys = match block.bits_per_value {
        8 => converted::<u8>(block, range),
        16 => converted::<u16>(block, range),
        32 => block
            .data
            .borrow_to_typed_slice()
            .slice(range.start, range.len()),
        64 => converted::<u64>(block, range),
        _ => return Err(malformed()),
    };
    let greatest = vectorized(
        #[inline(always)]
        || keys.iter().fold(0, |greatest, key| greatest.max(*key)),
    );
    (u64::from(greatest) < entries)
        .then_some(keys)
        .ok_or_else(malformed)
}

fn look_up<T: ArrowNativeType>(
    dictionary: &FixedWidthDataBlock,
    keys: &[u32],
    bytes: &mut MutableBuffer,
) {
    let entries = dictionary.data.borrow_to_typed_slice::<T>();
    bytes.extend(keys.iter().map(|key| entries[*key as usize]));
}
