//! The ways to store the items of a block.

use std::ops::Range;

use arrow::datatypes::ArrowNativeType;
use lance_bitpacking::BitPacking;
use lance_encoding::encodings::physical::block::BufferCompressor;
use lance_encoding::format::EncodingUtils;
use lance_encoding::format::metadata::CompressiveEncoding;

use super::items::Items;
use crate::Result;

/// Lance packs the bits of this many items together.
const PACKED_ITEMS: usize = 1024;

/// A block is read whole for one item, but a compressor needs room to find what repeats.
const PLAIN_BLOCK_BYTES: usize = 4 << 10;
const COMPRESSED_BLOCK_BYTES: usize = 16 << 10;
const MAX_BLOCK_ITEMS: usize = 1 << 14;

/// To find one row, a reader goes through all that start in its block: about this many at most.
const BLOCK_ROWS: usize = 1024;

/// Long texts, such as records, are compressed so many together, within [`MAX_BLOCK_BYTES`].
const TEXTS_TOGETHER: usize = 32;
const MAX_BLOCK_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Plain,
    /// Without the high bits that are zero in all items of the block.
    Packed,
    /// The first bytes of all items, then the second, and so on.
    Split,
}

impl Form {
    pub fn suits(self, items: &Items) -> bool {
        match self {
            Self::Plain => true,
            Self::Packed => matches!(items.width(), Some(1 | 2 | 4 | 8)),
            Self::Split => matches!(items.width(), Some(4 | 8)),
        }
    }
}

/// A form that suits the items, and what then compresses it.
#[derive(Clone, Copy)]
pub(super) struct Codec<'a> {
    pub form: Form,
    compressor: Option<&'a dyn BufferCompressor>,
    /// The items in each block but the last: a power of two.
    pub block_items: usize,
}

impl<'a> Codec<'a> {
    /// For the `items` of so many rows.
    pub fn new(
        form: Form,
        compressor: Option<&'a dyn BufferCompressor>,
        items: &Items,
        rows: usize,
    ) -> Self {
        let within = |bytes: usize| bytes * items.len() / items.bytes();
        let count = match (form, compressor) {
            (Form::Packed, _) => PACKED_ITEMS,
            // As many as if they were packed, or packing would seem to save something.
            (_, None) if items.width() == Some(8) => PACKED_ITEMS,
            (_, None) => within(PLAIN_BLOCK_BYTES),
            (_, Some(_)) => within(COMPRESSED_BLOCK_BYTES).max(TEXTS_TOGETHER),
        };
        let most = within(MAX_BLOCK_BYTES).min(BLOCK_ROWS * items.len().div_ceil(rows));
        Self {
            form,
            compressor,
            block_items: 1 << count.min(most).clamp(2, MAX_BLOCK_ITEMS).ilog2(),
        }
    }

    pub fn description(&self, items: &Items) -> Result<CompressiveEncoding> {
        let bits = 8 * items.width().unwrap_or_default() as u64;
        let form = match self.form {
            Form::Plain => items.description(),
            Form::Packed => EncodingUtils::inline_bitpacking(bits, None),
            Form::Split => EncodingUtils::byte_stream_split(items.description()),
        };
        Ok(match self.compressor {
            Some(compressor) => EncodingUtils::wrapped(compressor.config(), form)?,
            None => form,
        })
    }

    /// Appends the `block` of `items` to `output`.
    pub fn encode(&self, items: &Items, block: Range<usize>, output: &mut Vec<u8>) -> Result<()> {
        let plain = items.plain(block);
        let formed = match (self.form, items.width()) {
            (Form::Plain, _) => plain,
            (Form::Packed, Some(1)) => pack::<u8>(&plain).into(),
            (Form::Packed, Some(2)) => pack::<u16>(&plain).into(),
            (Form::Packed, Some(4)) => pack::<u32>(&plain).into(),
            (Form::Packed, _) => pack::<u64>(&plain).into(),
            (Form::Split, Some(4)) => split::<4>(&plain).into(),
            (Form::Split, _) => split::<8>(&plain).into(),
        };
        match self.compressor {
            Some(compressor) => compressor.compress(&formed, output)?,
            None => output.extend_from_slice(&formed),
        }
        Ok(())
    }
}

/// A word with the number of bits, and then the items, padded with zeros.
fn pack<T>(plain: &[u8]) -> Vec<T>
where
    T: BitPacking + ArrowNativeType + bytemuck::Pod + Ord + Into<u64>,
{
    let mut items = [T::default(); PACKED_ITEMS];
    bytemuck::cast_slice_mut(&mut items)[..plain.len()].copy_from_slice(plain);
    let greatest: u64 = items.iter().copied().fold(T::default(), T::max).into();
    let bits = (u64::BITS - greatest.leading_zeros()) as usize;
    let mut words = vec![T::usize_as(bits); 1 + PACKED_ITEMS * bits / (8 * size_of::<T>())];
    // SAFETY: there are 1,024 items, and the words after the first hold `bits` bits for each.
    unsafe { T::unchecked_pack(bits, &items, &mut words[1..]) };
    words
}

fn split<const WIDTH: usize>(plain: &[u8]) -> Vec<u8> {
    let items = plain.as_chunks::<WIDTH>().0;
    let mut streams = Vec::with_capacity(plain.len());
    for byte in 0..WIDTH {
        streams.extend(items.iter().map(|item| item[byte]));
    }
    streams
}
