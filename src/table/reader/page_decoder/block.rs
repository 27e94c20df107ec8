//! One mini-block: a header of sizes, then levels and values, each padded to eight bytes.

use lance_encoding::format::metadata::MiniBlockLayout;

use super::levels::{Encoded, LevelCodec, malformed};
use super::values::{Scratch, ValueCodec, Values};
use crate::Result;

pub(super) const ALIGNMENT: usize = 8;

/// The codecs of the blocks of one page.
pub(super) struct Codecs {
    pub repetition: LevelCodec,
    definition: Option<LevelCodec>,
    values: ValueCodec,
    value_buffers: usize,
    /// The bytes of the size of each value buffer.
    size_width: usize,
}

impl Codecs {
    pub(super) fn new(layout: &MiniBlockLayout) -> Result<Self> {
        let levels = LevelCodec::new;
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

    fn levels<'a>(&self, block: &'a [u8], index: usize) -> Result<Encoded<'a>> {
        Ok(Encoded {
            bytes: self.buffer(block, index)?,
            declared_count: number(block, 0, 2)?,
        })
    }

    pub(super) fn repetition_in<'a>(&self, block: &'a [u8]) -> Result<Encoded<'a>> {
        self.levels(block, 0)
    }

    /// The definition levels and their codec, if the page has any.
    pub(super) fn definition_in<'a>(
        &self,
        block: &'a [u8],
    ) -> Result<Option<(&LevelCodec, Encoded<'a>)>> {
        let codec = self.definition.as_ref();
        codec
            .map(|codec| Ok((codec, self.levels(block, 1)?)))
            .transpose()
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
