//! Lance's repetition and definition levels, for a list inside a struct.
//!
//! There is one level per item, and one per row without items. A repetition level above zero
//! starts a row. A definition level above zero names the innermost layer that is null or empty.

use arrow::buffer::{BooleanBuffer, ScalarBuffer};
use lance_encoding::buffer::LanceBuffer;
use lance_encoding::compression::{
    BlockDecompressor, DecompressionStrategy, DefaultDecompressionStrategy,
};
use lance_encoding::format::metadata::compressive_encoding::Compression;
use lance_encoding::format::metadata::{CompressiveEncoding, RepDefLayer};

use super::rows::RowStarts;
use crate::nd::any::bits_where;
use crate::nd::simd::vectorized;
use crate::{Error, Result};

/// What the definition levels of a page mean.
#[derive(Clone, Copy, Debug)]
pub(super) struct Nesting {
    /// Levels up to this one stand for an item: 1 if items may be null.
    last_visible: u16,
    /// The level of an empty list. Those of null lists and null structs are the others.
    empty: Option<u16>,
}

impl Nesting {
    /// `layers` go from the item outwards.
    pub(super) fn new(layers: &[i32]) -> Option<Self> {
        use RepDefLayer::*;
        let layer = |index: usize| RepDefLayer::try_from(*layers.get(index)?).ok();
        let last_visible = match layer(0)? {
            RepdefAllValidItem => 0,
            RepdefNullableItem => 1,
            _ => return None,
        };
        let empty = match layer(1)? {
            RepdefAllValidList | RepdefNullableList => None,
            RepdefEmptyableList => Some(last_visible + 1),
            RepdefNullAndEmptyList => Some(last_visible + 2),
            _ => return None,
        };
        let in_struct = matches!(layer(2)?, RepdefAllValidItem | RepdefNullableItem);
        (in_struct && layers.len() == 3).then_some(Self {
            last_visible,
            empty,
        })
    }

    pub(super) fn has_null_items(self) -> bool {
        self.last_visible > 0
    }

    /// Turns the positions of the levels that start rows into those of items, and notes the absent
    /// rows. Returns the number of items.
    pub(super) fn skip_itemless(self, definition: &[u16], starts: &mut RowStarts) -> usize {
        // A level that is no item is always the only one of its row.
        let mut itemless = 0;
        for (row, start) in starts.items.iter_mut().enumerate() {
            let level = definition[*start];
            *start -= itemless;
            if level > self.last_visible {
                itemless += 1;
                starts
                    .absent
                    .extend((Some(level) != self.empty).then_some(row));
            }
        }
        definition.len() - itemless
    }

    /// Which of the `items` items that `definition` describes are not null.
    pub(super) fn valid_items(self, definition: &[u16], items: usize) -> BooleanBuffer {
        if definition.len() == items {
            return bits_where(definition, |level| level == 0);
        }
        let visible = definition
            .iter()
            .filter(|level| **level <= self.last_visible);
        visible.map(|level| *level == 0).collect()
    }
}

/// One kind of levels of one block. Where these are equal in a page, so are the levels.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Encoded<'a> {
    pub bytes: &'a [u8],
    /// It wraps around in a block with very many empty rows.
    pub declared_count: usize,
}

pub(super) struct LevelCodec {
    codec: Box<dyn BlockDecompressor>,
    /// Whether the levels are runs: a level of two bytes and a length of one for each.
    has_runs: bool,
}

impl LevelCodec {
    pub(super) fn new(encoding: &CompressiveEncoding) -> Result<Self> {
        let is_flat = |part: Option<&CompressiveEncoding>, bits| {
            matches!(part.and_then(|part| part.compression.as_ref()),
                Some(Compression::Flat(flat)) if flat.data.is_none() && flat.bits_per_value == bits)
        };
        Ok(Self {
            codec: DefaultDecompressionStrategy::default().create_block_decompressor(encoding)?,
            has_runs: matches!(&encoding.compression, Some(Compression::Rle(runs))
                if is_flat(runs.values.as_deref(), 16) && is_flat(runs.run_lengths.as_deref(), 8)),
        })
    }

    /// The `count` levels in `buffer`.
    pub(super) fn decompress(&self, buffer: LanceBuffer, count: u64) -> Result<ScalarBuffer<u16>> {
        let levels = self.codec.decompress(Some(buffer), count)?.as_fixed_width();
        let levels = levels.filter(|levels| levels.data.len() as u64 == 2 * count);
        Ok(levels.ok_or_else(malformed)?.data.borrow_to_typed_slice())
    }

    pub(super) fn levels(&self, encoded: Encoded) -> Result<ScalarBuffer<u16>> {
        let buffer = LanceBuffer::copy_slice(encoded.bytes);
        let count = self.codec.infer_num_values(&buffer)?;
        self.decompress(buffer, count.unwrap_or(encoded.declared_count as u64))
    }

    /// Appends the positions of the levels above zero, and returns the number of all.
    pub(super) fn above_zero(&self, encoded: Encoded, found: &mut Vec<usize>) -> Result<usize> {
        if self.has_runs {
            return above_zero_in_runs(encoded.bytes, found).ok_or_else(malformed);
        }
        let levels = self.levels(encoded)?;
        above_zero(&levels, found);
        Ok(levels.len())
    }
}

/// `runs` has the size of the levels in eight bytes, then the levels, and then their lengths.
fn above_zero_in_runs(runs: &[u8], found: &mut Vec<usize>) -> Option<usize> {
    let (size, rest) = runs.split_first_chunk()?;
    let (levels, lengths) = rest.split_at_checked(u64::from_le_bytes(*size).try_into().ok()?)?;
    if levels.len() != 2 * lengths.len() || lengths.contains(&0) {
        return None;
    }
    let mut count = 0;
    for (level, length) in levels.as_chunks::<2>().0.iter().zip(lengths) {
        let end = count + usize::from(*length);
        if *level != [0, 0] {
            found.extend(count..end);
        }
        count = end;
    }
    Some(count)
}

/// Appends the positions of the `levels` above zero. In long rows there are few.
pub(super) fn above_zero(levels: &[u16], found: &mut Vec<usize>) {
    let (groups, rest) = levels.as_chunks::<32>();
    vectorized(
        #[inline(always)]
        || {
            for (number, group) in groups.iter().enumerate() {
                if group.iter().fold(0, |any, level| any | level) == 0 {
                    continue;
                }
                let mut bits = 0_u32;
                for (index, level) in group.iter().enumerate() {
                    bits |= u32::from(*level != 0) << index;
                }
                while bits != 0 {
                    found.push(32 * number + bits.trailing_zeros() as usize);
                    bits &= bits - 1;
                }
            }
        },
    );
    found.extend((levels.len() - rest.len()..levels.len()).filter(|at| levels[*at] != 0));
}

pub(super) fn malformed() -> Error {
    Error::Format("a page is malformed".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn in_runs(size: u64, rest: &[u8]) -> Option<(Vec<usize>, usize)> {
        let mut found = Vec::new();
        let count = above_zero_in_runs(&[&size.to_le_bytes(), rest].concat(), &mut found)?;
        Some((found, count))
    }

    #[test]
    fn runs_are_read_unless_they_are_malformed() {
        let runs = [1, 0, 0, 0, 0, 1, 2, 255, 1];
        assert_eq!(in_runs(6, &runs), Some((vec![0, 1, 257], 258)));
        for size in [0, 4, 5, 8, 10, u64::MAX] {
            assert_eq!(in_runs(size, &runs), None);
        }
        assert_eq!(in_runs(2, &[1, 0, 0]), None);
        assert_eq!(above_zero_in_runs(&[0; 7], &mut Vec::new()), None);
    }
}
