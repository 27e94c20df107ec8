//! One mini-block: a header of sizes, then levels and values, each padded to eight bytes.

use arrow::buffer::ScalarBuffer;
use lance_encoding::buffer::LanceBuffer;
use lance_encoding::compression::{
    BlockDecompressor, DecompressionStrategy, DefaultDecompressionStrategy,
};
use lance_encoding::format::metadata::MiniBlockLayout;

use super::levels::{decompress, malformed};
use super::values::{Scratch, ValueCodec, Values};
use crate::Result;

pub(super) const ALIGNMENT: usize = 8;

/// The codecs of the blocks of one page.
pub(super) struct Codecs {
    repetition: Box<dyn BlockDecompressor>,
    definition: Option<Box<dyn BlockDecompressor>>,
    values: ValueCodec,
    value_buffers: usize,
    /// The bytes of the size of each value buffer.
    size_width: usize,
}

impl Codecs {
    pub(super) fn new(layout: &MiniBlockLayout) -> Result<Self> {
        let strategy = DefaultDecompressionStrategy::default();
        let levels = |encoding| strategy.create_block_decompressor(encoding);
        let values = layout.value_compression.as_ref().ok_or_else(malformed)?;
        Ok(Self {
            repetition: levels(layout.rep_compression.as_ref().ok_or_else(malformed)?)?,
            definition: layout.def_compression.as_ref().map(levels).transpose()?,
            values: ValueCodec::new(values)?,
            value_buffers: layout.num_buffers as usize,
            size_width: if layout.has_large_chunk { 4 } else { 2 },
        })
    }

    fn level_buffers(&self) -> usize {
        1 + usize::from(self.definition.is_some())
    }

    /// The `index`th buffer of `block`: repetition, definition if any, then the values'.
    fn buffer<'a>(&self, block: &'a [u8], index: usize) -> Result<&'a [u8]> {
        let levels = self.level_buffers();
        let size = |index: usize| match index.checked_sub(levels) {
            None => number(block, 2 + 2 * index, 2),
            Some(value) => number(
                block,
                2 + 2 * levels + value * self.size_width,
                self.size_width,
            ),
        };
        let mut offset = 2 + 2 * levels + self.value_buffers * self.size_width;
        for earlier in 0..index {
            offset = offset.next_multiple_of(ALIGNMENT) + size(earlier)?;
        }
        let (offset, size) = (offset.next_multiple_of(ALIGNMENT), size(index)?);
        block.get(offset..offset + size).ok_or_else(malformed)
    }

    fn levels(
        &self,
        block: &[u8],
        index: usize,
        codec: &dyn BlockDecompressor,
    ) -> Result<ScalarBuffer<u16>> {
        let buffer = LanceBuffer::copy_slice(self.buffer(block, index)?);
        let declared = number(block, 0, 2)?;
        // The header's count wraps around in a block with very many empty rows.
        let count = codec.infer_num_values(&buffer)?.unwrap_or(declared as u64);
        decompress(codec, buffer, count)
    }

    pub(super) fn repetition(&self, block: &[u8]) -> Result<ScalarBuffer<u16>> {
        self.levels(block, 0, self.repetition.as_ref())
    }

    pub(super) fn definition(&self, block: &[u8]) -> Result<Option<ScalarBuffer<u16>>> {
        let codec = self.definition.as_deref();
        codec.map(|codec| self.levels(block, 1, codec)).transpose()
    }

    pub(super) fn values<'a>(
        &self,
        block: &'a [u8],
        items: usize,
        scratch: &'a mut Scratch,
    ) -> Result<Values<'a>> {
        let buffers =
            (0..self.value_buffers).map(|index| self.buffer(block, self.level_buffers() + index));
        self.values.decode(buffers, items, scratch)
    }
}

/// The little-endian number of `width` bytes at `offset`.
pub(super) fn number(bytes: &[u8], offset: usize, width: usize) -> Result<usize> {
    let bytes = bytes.get(offset..offset + width).ok_or_else(malformed)?;
    Ok(bytes
        .iter()
        .rev()
        .fold(0, |number, byte| number << 8 | usize::from(*byte)))
}
