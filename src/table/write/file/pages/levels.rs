//! Compresses the repetition or the definition levels of a page's blocks.

use lance_encoding::buffer::LanceBuffer;
use lance_encoding::compression::BlockCompressor;
use lance_encoding::data::{BlockInfo, DataBlock, FixedWidthDataBlock};
use lance_encoding::encodings::physical::bitpacking::OutOfLineBitpacking;
use lance_encoding::encodings::physical::block::BufferCompressor;
use lance_encoding::encodings::physical::rle::RleEncoder;
use lance_encoding::format::EncodingUtils;
use lance_encoding::format::metadata::CompressiveEncoding;

use super::nesting::Block;
use crate::Result;

/// One kind of levels, block by block.
pub(super) struct Levels {
    pub blocks: Vec<LanceBuffer>,
    pub description: CompressiveEncoding,
}

type Encoded = (LanceBuffer, CompressiveEncoding);

impl Levels {
    /// Runs, which are the quickest to read, if they take at most `negligible` bytes. Otherwise the
    /// smallest of the forms. No level is above `greatest`, and there is at least one block.
    pub fn new(
        blocks: &[Block],
        levels: impl Fn(&Block) -> Vec<u16>,
        greatest: u16,
        compressor: Option<&dyn BufferCompressor>,
        negligible: usize,
    ) -> Result<Self> {
        let all = || blocks.iter().map(&levels);
        let runs = Self::encode(all(), |levels| by(&RleEncoder::new(), levels))?;
        if runs.bytes() <= negligible.max(32) {
            return Ok(runs);
        }
        let packing = OutOfLineBitpacking::new(u64::from(greatest.ilog2() + 1), 16);
        let mut others = vec![Self::encode(all(), |levels| by(&packing, levels))?];
        if let Some(compressor) = compressor {
            others.push(Self::encode(all(), |levels| {
                let mut bytes = Vec::new();
                compressor.compress(bytemuck::cast_slice(levels), &mut bytes)?;
                let flat = EncodingUtils::flat(16, None);
                Ok((
                    bytes.into(),
                    EncodingUtils::wrapped(compressor.config(), flat)?,
                ))
            })?);
        }
        let smaller = |best: Self, other: Self| match other.bytes() < best.bytes() {
            true => other,
            false => best,
        };
        Ok(others.into_iter().fold(runs, smaller))
    }

    fn encode(
        all: impl Iterator<Item = Vec<u16>>,
        encode: impl Fn(&[u16]) -> Result<Encoded>,
    ) -> Result<Self> {
        let (mut blocks, mut description) = (Vec::<LanceBuffer>::new(), Default::default());
        let mut previous = Vec::new();
        for levels in all {
            let bytes;
            (bytes, description) = match blocks.last() {
                Some(last) if levels == previous => (last.clone(), description),
                _ => encode(&levels)?,
            };
            blocks.push(bytes);
            previous = levels;
        }
        Ok(Self {
            blocks,
            description,
        })
    }

    /// Endless if a block is too large for the 16 bits in its header. Packed levels never are.
    fn bytes(&self) -> usize {
        let sizes = self.blocks.iter().map(|block| u16::try_from(block.len()));
        let sizes = sizes.map(|size| size.map(|size| usize::from(size).next_multiple_of(8)));
        sizes.sum::<Result<_, _>>().unwrap_or(usize::MAX)
    }
}

fn by(codec: &dyn BlockCompressor, levels: &[u16]) -> Result<Encoded> {
    let (bytes, description) = codec.compress(DataBlock::FixedWidth(FixedWidthDataBlock {
        data: LanceBuffer::reinterpret_vec(levels.to_vec()),
        bits_per_value: 16,
        num_values: levels.len() as u64,
        block_info: BlockInfo::new(),
    }))?;
    Ok((bytes.unwrap_or_else(LanceBuffer::empty), description))
}
