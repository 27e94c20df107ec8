//! Decodes the values of one mini-block into a buffer that is used again for the next.

use bytemuck::{Pod, cast_slice, cast_slice_mut, try_cast_slice};
use lance_bitpacking::BitPacking;
use lance_encoding::buffer::LanceBuffer;
use lance_encoding::compression::{
    DecompressionStrategy, DefaultDecompressionStrategy, MiniBlockDecompressor,
};
use lance_encoding::encodings::physical::block::{
    BufferCompressor, CompressionConfig, GeneralBufferCompressor,
};
use lance_encoding::format::metadata::CompressiveEncoding;
use lance_encoding::format::metadata::compressive_encoding::Compression;

use super::levels::malformed;
use crate::Result;
use crate::nd::simd::vectorized;

/// Lance packs the bits of this many items together.
const PACKED_ITEMS: usize = 1024;

/// The values or the keys of a block, aligned for their type.
pub(super) struct Values<'a> {
    pub bytes: &'a [u8],
    pub width: usize,
}

/// Room for one block.
#[derive(Default)]
pub(super) struct Scratch {
    decompressed: Vec<u8>,
    words: Vec<u64>,
}

pub(super) enum ValueCodec {
    /// Values of `width` bytes, in a form that lance-nd writes.
    Known {
        form: Form,
        width: usize,
        compressor: Option<Box<dyn BufferCompressor>>,
    },
    Other(Box<dyn MiniBlockDecompressor>),
}

#[derive(Clone, Copy)]
pub(super) enum Form {
    Plain,
    Packed,
    Split,
}

/// The form and the bits of the values that `encoding` describes.
fn form(encoding: &CompressiveEncoding) -> Option<(Form, u64)> {
    let (form, bits) = match encoding.compression.as_ref()? {
        Compression::Flat(flat) if flat.data.is_none() => (Form::Plain, flat.bits_per_value),
        Compression::InlineBitpacking(packing) if packing.values.is_none() => {
            (Form::Packed, packing.uncompressed_bits_per_value)
        }
        Compression::ByteStreamSplit(split) => match form(split.values.as_ref()?)? {
            (Form::Plain, bits @ (32 | 64)) => (Form::Split, bits),
            _ => return None,
        },
        _ => return None,
    };
    matches!(bits, 8 | 16 | 32 | 64).then_some((form, bits))
}

impl ValueCodec {
    pub(super) fn new(encoding: &CompressiveEncoding) -> Result<Self> {
        let (compression, inner) = match &encoding.compression {
            Some(Compression::General(general)) => {
                let parts = general.compression.as_ref().zip(general.values.as_deref());
                let (compression, inner) = parts.ok_or_else(malformed)?;
                (Some(compression), inner)
            }
            _ => (None, encoding),
        };
        let Some((form, bits)) = form(inner) else {
            let strategy = DefaultDecompressionStrategy::default();
            return Ok(Self::Other(
                strategy.create_miniblock_decompressor(encoding, &strategy)?,
            ));
        };
        let compressor = compression.map(|compression| {
            let config = CompressionConfig::new(compression.scheme().try_into()?, None);
            GeneralBufferCompressor::get_compressor(config)
        });
        Ok(Self::Known {
            form,
            width: bits as usize / 8,
            compressor: compressor.transpose()?,
        })
    }

    /// The `items` values in `buffers`, which are those of one block.
    pub(super) fn decode<'a>(
        &self,
        mut buffers: impl Iterator<Item = Result<&'a [u8]>>,
        items: usize,
        scratch: &'a mut Scratch,
    ) -> Result<Values<'a>> {
        let Scratch {
            decompressed,
            words,
        } = scratch;
        let (form, width, compressor) = match self {
            Self::Known {
                form,
                width,
                compressor,
            } => (*form, *width, compressor),
            Self::Other(codec) => {
                let buffers = buffers.map(|bytes| bytes.map(LanceBuffer::copy_slice));
                let values = codec.decompress(buffers.collect::<Result<_>>()?, items as u64)?;
                let values = values.as_fixed_width().ok_or_else(malformed)?;
                let bytes = room(words, values.data.len());
                bytes.copy_from_slice(&values.data);
                let width = values.bits_per_value as usize / 8;
                return Ok(Values { bytes, width });
            }
        };
        let mut bytes = buffers.next().ok_or_else(malformed)??;
        if let Some(compressor) = compressor {
            decompressed.clear();
            compressor.decompress(bytes, decompressed)?;
            bytes = decompressed;
        }
        let size = items * width;
        let bytes = match (form, width) {
            (Form::Packed, 1) => unpack::<u8>(bytes, words)?,
            (Form::Packed, 2) => unpack::<u16>(bytes, words)?,
            (Form::Packed, 4) => unpack::<u32>(bytes, words)?,
            (Form::Packed, _) => unpack::<u64>(bytes, words)?,
            _ if bytes.len() != size => return Err(malformed()),
            (Form::Split, _) => join_streams(bytes, width, words),
            (Form::Plain, _) => bytes,
        };
        let bytes = bytes.get(..size).ok_or_else(malformed)?;
        Ok(Values { bytes, width })
    }
}

fn room(words: &mut Vec<u64>, bytes: usize) -> &mut [u8] {
    words.resize(words.len().max(bytes.div_ceil(8)), 0);
    &mut cast_slice_mut(words)[..bytes]
}

/// `packed` has a word with the number of bits, and then the items.
fn unpack<'a, T: BitPacking + Pod + Into<u64>>(
    packed: &[u8],
    words: &'a mut Vec<u64>,
) -> Result<&'a [u8]> {
    let packed = try_cast_slice::<_, T>(packed)
        .ok()
        .and_then(<[T]>::split_first);
    let (bits, packed) = packed.ok_or_else(malformed)?;
    let (bits, word_bits) = ((*bits).into() as usize, 8 * size_of::<T>());
    if bits > word_bits || packed.len() * word_bits != bits * PACKED_ITEMS {
        return Err(malformed());
    }
    let items = cast_slice_mut(room(words, PACKED_ITEMS * size_of::<T>()));
    // SAFETY: there is room for 1,024 items, and `packed` has `bits` bits for each, as checked.
    unsafe { T::unchecked_unpack(bits, packed, items) };
    Ok(cast_slice(items))
}

/// `split` has the first bytes of all values, then the second, and so on. They have 4 or 8.
fn join_streams<'a>(split: &[u8], width: usize, words: &'a mut Vec<u64>) -> &'a [u8] {
    let joined = room(words, split.len());
    vectorized(
        #[inline(always)]
        || {
            if width == 4 {
                let values = cast_slice_mut::<_, u32>(joined).iter_mut();
                for (value, word) in values.zip(four_streams(split)) {
                    *value = word;
                }
            } else {
                let (low, high) = split.split_at(split.len() / 2);
                let values = cast_slice_mut::<_, [u32; 2]>(joined).iter_mut();
                for (value, (low, high)) in values.zip(four_streams(low).zip(four_streams(high))) {
                    *value = [low, high];
                }
            }
        },
    );
    joined
}

/// The compiler vectorizes this form, and not one with indexes.
#[inline(always)]
fn four_streams(split: &[u8]) -> impl Iterator<Item = u32> {
    let count = split.len() / 4;
    let [a, b, c, d] = std::array::from_fn(|stream| &split[stream * count..][..count]);
    let bytes = a.iter().zip(b).zip(c.iter().zip(d));
    bytes.map(|((a, b), (c, d))| {
        u32::from(*a) | u32::from(*b) << 8 | u32::from(*c) << 16 | u32::from(*d) << 24
    })
}
