//! Collects decoded items into one array.

use std::iter::repeat_n;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, DictionaryArray, NullBufferBuilder, PrimitiveArray, make_array,
    new_empty_array,
};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, ScalarBuffer};
use arrow::compute::concat;
use arrow::datatypes::{
    ArrowDictionaryKeyType, ArrowNativeType, DataType, UInt8Type, UInt16Type, UInt32Type,
};
use bytemuck::{Pod, try_cast_slice};
use lance_encoding::data::DataBlock;

use super::levels::malformed;
use super::values::Values;
use crate::Result;
use crate::nd::look_up::{are_below, look_up};
use crate::nd::simd::vectorized;

/// An unsigned integer with the bits of a value or of a key.
trait Word: ArrowNativeType + Pod + Ord + Into<u64> {}
impl<T: ArrowNativeType + Pod + Ord + Into<u64>> Word for T {}

/// Evaluates `$body` with `$words` as the words of a [`Values`].
macro_rules! with_words {
    ($values:expr, |$words:ident| $body:expr) => {
        match $values.width {
            1 => words::<u8>($values).and_then(|$words| $body),
            2 => words::<u16>($values).and_then(|$words| $body),
            4 => words::<u32>($values).and_then(|$words| $body),
            _ => words::<u64>($values).and_then(|$words| $body),
        }
    };
}

fn words<'a, T: Word>(values: &Values<'a>) -> Option<&'a [T]> {
    let words = try_cast_slice(values.bytes).ok();
    words.filter(|_| values.width == size_of::<T>())
}

pub(super) struct Sink {
    item_type: DataType,
    output: Box<dyn Output>,
    nulls: NullBufferBuilder,
}

trait Output: Send {
    fn start_page(&mut self, dictionary: Option<ArrayRef>);
    /// `None` if the items are malformed.
    fn append(&mut self, block: &Values, items: Range<usize>) -> Option<()>;
    /// `value` has the bytes of each, unless they are null.
    fn repeat(&mut self, value: Option<&[u8]>, count: usize) -> Option<()>;
    fn finish(self: Box<Self>, item_type: DataType, nulls: Option<NullBuffer>) -> Result<ArrayRef>;
}

impl Sink {
    /// For `items` values of a fixed width.
    pub(super) fn of_values(item_type: &DataType, items: usize) -> Self {
        fn output<T: Word>(items: usize) -> Box<dyn Output> {
            let values = Vec::<T>::with_capacity(items);
            Box::new(Expanded {
                values,
                entries: None,
            })
        }
        let output = match item_type.primitive_width() {
            Some(1) => output::<u8>(items),
            Some(2) => output::<u16>(items),
            Some(4) => output::<u32>(items),
            _ => output::<u64>(items),
        };
        Self::new(item_type, items, output)
    }

    /// For a dictionary array, from pages whose dictionaries have `entries` entries in all.
    pub(super) fn of_keys(item_type: &DataType, items: usize, entries: usize) -> Self {
        fn output<K: ArrowDictionaryKeyType<Native: Word>>(items: usize) -> Box<dyn Output> {
            Box::new(Coded::<K> {
                keys: Vec::with_capacity(items),
                dictionaries: Vec::new(),
                entries: 0..0,
            })
        }
        let output = match entries {
            ..=0x100 => output::<UInt8Type>(items),
            0x101..=0x1_0000 => output::<UInt16Type>(items),
            _ => output::<UInt32Type>(items),
        };
        Self::new(item_type, items, output)
    }

    fn new(item_type: &DataType, items: usize, output: Box<dyn Output>) -> Self {
        Self {
            item_type: item_type.clone(),
            output,
            nulls: NullBufferBuilder::new(items),
        }
    }

    pub(super) fn start_page(&mut self, dictionary: Option<DataBlock>) -> Result<()> {
        let entries = dictionary.map(|block| block.into_arrow(self.item_type.clone(), true));
        self.output.start_page(entries.transpose()?.map(make_array));
        Ok(())
    }

    /// Adds `range` of the items of a block. `valid` tells which of them are not null.
    pub(super) fn append(
        &mut self,
        block: &Values,
        valid: Option<&BooleanBuffer>,
        range: Range<usize>,
    ) -> Result<()> {
        match valid {
            Some(valid) => self
                .nulls
                .append_buffer(&NullBuffer::new(valid.slice(range.start, range.len()))),
            None => self.nulls.append_n_non_nulls(range.len()),
        }
        self.output.append(block, range).ok_or_else(malformed)
    }

    /// Adds `count` items whose bytes are `value`, or that are null.
    pub(super) fn repeat(&mut self, value: Option<&[u8]>, count: usize) -> Result<()> {
        match value {
            Some(_) => self.nulls.append_n_non_nulls(count),
            None if count > 0 => self.nulls.append_n_nulls(count),
            None => {}
        }
        self.output.repeat(value, count).ok_or_else(malformed)
    }

    pub(super) fn finish(mut self) -> Result<ArrayRef> {
        let nulls = self.nulls.finish().filter(|nulls| nulls.null_count() > 0);
        self.output.finish(self.item_type, nulls)
    }
}

/// Values, which the current page may hold as keys into `entries`.
struct Expanded<T: Word> {
    values: Vec<T>,
    entries: Option<ScalarBuffer<T>>,
}

impl<T: Word> Output for Expanded<T> {
    fn start_page(&mut self, dictionary: Option<ArrayRef>) {
        self.entries = dictionary.map(|entries| {
            let data = entries.to_data();
            ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
        });
    }

    fn append(&mut self, block: &Values, items: Range<usize>) -> Option<()> {
        let Some(entries) = &self.entries else {
            self.values.extend_from_slice(words(block)?.get(items)?);
            return Some(());
        };
        with_words!(block, |keys| look_up(
            entries,
            keys.get(items)?,
            &mut self.values
        ))
    }

    fn repeat(&mut self, value: Option<&[u8]>, count: usize) -> Option<()> {
        let value = value.map_or(Ok(T::default()), bytemuck::try_pod_read_unaligned);
        self.values.extend(repeat_n(value.ok()?, count));
        Some(())
    }

    fn finish(self: Box<Self>, item_type: DataType, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let data = ArrayData::builder(item_type)
            .len(self.values.len())
            .nulls(nulls);
        Ok(make_array(
            data.add_buffer(Buffer::from_vec(self.values)).build()?,
        ))
    }
}

/// Keys into the dictionaries of all pages, of which the current one covers `entries`.
struct Coded<K: ArrowDictionaryKeyType> {
    keys: Vec<K::Native>,
    dictionaries: Vec<ArrayRef>,
    entries: Range<usize>,
}

impl<K: ArrowDictionaryKeyType<Native: Word>> Coded<K> {
    fn add<T: Word>(&mut self, keys: &[T]) -> Option<()> {
        let first = self.entries.start as u32;
        let shifted = |key: &T| K::Native::usize_as((first + key.as_usize() as u32) as usize);
        are_below(keys, self.entries.len()).then(|| {
            vectorized(
                #[inline(always)]
                || self.keys.extend(keys.iter().map(shifted)),
            );
        })
    }
}

impl<K: ArrowDictionaryKeyType<Native: Word>> Output for Coded<K> {
    fn start_page(&mut self, dictionary: Option<ArrayRef>) {
        let len = dictionary.as_ref().map_or(0, |entries| entries.len());
        self.entries = self.entries.end..self.entries.end + len;
        self.dictionaries.extend(dictionary);
    }

    fn append(&mut self, block: &Values, items: Range<usize>) -> Option<()> {
        with_words!(block, |keys| self.add(keys.get(items)?))
    }

    fn repeat(&mut self, value: Option<&[u8]>, count: usize) -> Option<()> {
        (value.is_none()).then(|| self.keys.extend(repeat_n(K::Native::default(), count)))
    }

    fn finish(self: Box<Self>, item_type: DataType, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let entries = match self.dictionaries.as_slice() {
            [] => new_empty_array(&item_type),
            all => concat(&all.iter().map(AsRef::as_ref).collect::<Vec<_>>())?,
        };
        let keys = PrimitiveArray::<K>::try_new(self.keys.into(), nulls)?;
        // SAFETY: `add` has checked each key that is not null against the entries of its page.
        Ok(Arc::new(unsafe {
            DictionaryArray::new_unchecked(keys, entries)
        }))
    }
}
