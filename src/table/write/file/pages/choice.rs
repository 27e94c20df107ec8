//! Chooses a codec by trying each on some blocks.

use lance_encoding::encodings::physical::block::{
    BufferCompressor, CompressionConfig, CompressionScheme, GeneralBufferCompressor,
};

use super::codec::{Codec, Form};
use super::items::Items;
use crate::Result;
use crate::table::schema::encoding::Constraints;

/// What a byte counts for if it must be decompressed, which takes longer than to read it. So zstd
/// is chosen where it saves three eighths, and lz4 where it saves a fifth.
const ZSTD_WEIGHT: f64 = 1.6;
const LZ4_WEIGHT: f64 = 1.25;

/// About the header of a block, its levels, and its entries in the page's index.
const BLOCK_OVERHEAD: usize = 48;

const SAMPLED_BLOCKS: usize = 8;

/// A codec that was tried.
#[derive(Clone, Copy)]
pub(super) struct Trial<'a> {
    pub codec: Codec<'a>,
    /// About the size of all blocks.
    pub bytes: f64,
    /// The same, weighted by the time that they take to read.
    pub cost: f64,
}

/// The codecs that a column's options allow.
pub(super) struct Choices {
    constraints: Constraints,
    /// With their weights. The strongest is last.
    compressors: Vec<(Box<dyn BufferCompressor>, f64)>,
}

impl Choices {
    /// A minor leaf, such as a shape, has little to save but is often read for a few rows. So its
    /// compression must pay twice over.
    pub fn new(constraints: Constraints, is_minor: bool) -> Result<Self> {
        use CompressionScheme::{Lz4, Zstd};
        let power = if is_minor { 2 } else { 1 };
        let schemes = match constraints.compression {
            None => vec![
                (Lz4, LZ4_WEIGHT.powi(power)),
                (Zstd, ZSTD_WEIGHT.powi(power)),
            ],
            Some(CompressionScheme::None) => Vec::new(),
            Some(scheme) => vec![(scheme, 1.0)],
        };
        let compressors = schemes.into_iter().map(|(scheme, weight)| {
            let config = CompressionConfig::new(scheme, constraints.level);
            Ok((GeneralBufferCompressor::get_compressor(config)?, weight))
        });
        Ok(Self {
            constraints,
            compressors: compressors.collect::<Result<_>>()?,
        })
    }

    /// The compressor for a dictionary and for levels.
    pub fn strongest(&self) -> Option<&dyn BufferCompressor> {
        let last = self.compressors.last();
        last.map(|(compressor, _)| compressor.as_ref())
    }

    pub fn allow_dictionary(&self, items: &Items) -> bool {
        let must_stay_plain = self.compressors.is_empty() && items.width().is_some();
        !must_stay_plain && !self.must_split(items)
    }

    fn must_split(&self, items: &Items) -> bool {
        self.constraints.split == Some(true) && Form::Split.suits(items)
    }

    /// The codec of least cost for the `items` of so many rows. There is at least one.
    pub fn best(&self, items: &Items, rows: usize) -> Result<Trial<'_>> {
        let codec = |form, compressor| Codec::new(form, compressor, items, rows);
        let mut candidates = Vec::new();
        if !self.compressors.is_empty() && !self.must_split(items) {
            candidates.push((codec(Form::Packed, None), 1.0));
        }
        for (compressor, weight) in &self.compressors {
            let compressor = Some(compressor.as_ref());
            let forms = [
                (Form::Plain, !self.must_split(items)),
                // Packed bits seldom compress, so this is tried only for one who asked.
                (
                    Form::Packed,
                    self.constraints.compression.is_some() && !self.must_split(items),
                ),
                (Form::Split, self.constraints.split != Some(false)),
            ];
            for (form, _) in forms.into_iter().filter(|(_, is_allowed)| *is_allowed) {
                candidates.push((codec(form, compressor), *weight));
            }
        }
        let mut best = trial(codec(Form::Plain, None), 1.0, items)?;
        for (codec, weight) in candidates {
            if codec.form.suits(items) && items.bytes() > BLOCK_OVERHEAD {
                let other = trial(codec, weight, items)?;
                best = if other.cost < best.cost { other } else { best };
            }
        }
        Ok(best)
    }
}

fn trial<'a>(codec: Codec<'a>, weight: f64, items: &Items) -> Result<Trial<'a>> {
    let size = codec.block_items;
    let blocks = items.len().div_ceil(size);
    let samples = blocks.min(SAMPLED_BLOCKS);
    let (mut encoded, mut plain_bytes) = (Vec::new(), 0);
    for sample in 0..samples {
        // One block from each eighth, at places that do not follow the period of a grid.
        let (first, end) = (sample * blocks / samples, (sample + 1) * blocks / samples);
        let start = size * (first + (sample + 1) * 0x9E37_79B1 % (end - first));
        let block = start..items.len().min(start + size);
        plain_bytes += items.bytes_of(block.clone());
        codec.encode(items, block, &mut encoded)?;
    }
    let ratio = encoded.len() as f64 / plain_bytes as f64;
    let bytes = ratio * items.bytes() as f64 + (blocks * BLOCK_OVERHEAD) as f64;
    Ok(Trial {
        codec,
        bytes,
        cost: bytes * weight,
    })
}
