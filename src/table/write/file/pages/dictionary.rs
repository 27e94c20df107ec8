//! Finds the distinct items of a page, by their bits, and gives each item the code of its own.

use std::collections::HashMap;
use std::hash::Hash;

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::buffer::Buffer;
use arrow::compute::{sort_to_indices, take};
use foldhash::fast::RandomState;

use super::items::Items;
use crate::Result;

/// A read of one item fetches all the dictionary, so it is bounded.
const MAX_ENTRIES: usize = 1 << 16;
const MAX_BYTES: usize = 1 << 20;

/// The commonest entry is sought in about so many items.
const SAMPLED_ITEMS: usize = 1 << 14;

/// Items, numbered in the order in which each first appears.
#[derive(Default)]
pub(super) struct Numbered {
    numbers: Vec<u16>,
    /// For each number, its first item.
    firsts: Vec<u32>,
}

pub(super) struct Dictionary {
    /// The commonest, and then the others in ascending order. So padding takes no bits, and the
    /// entries that pass a comparison are neighbours.
    pub entries: ArrayRef,
    pub codes: Items,
}

impl Numbered {
    /// As many of the first `items` as fit one dictionary.
    pub fn start_of(items: &Items) -> Self {
        match items {
            Items::Bits(_) => Self::default(),
            Items::Fixed { bytes, width } => match width {
                1 => Self::by(bytes.iter().copied(), |_| 1),
                2 => Self::by_word(bytes, u16::from_le_bytes),
                4 => Self::by_word(bytes, u32::from_le_bytes),
                8 => Self::by_word(bytes, u64::from_le_bytes),
                _ => Self::by(bytes.chunks(*width), <[u8]>::len),
            },
            // Comparing flags as numbers saves a call for each.
            Items::Variable { values, .. } if values.offsets().lengths().all(|it| it <= 1) => {
                let flag = |item| values.value(item).first().copied();
                Self::by((0..values.len()).map(flag), |it| usize::from(it.is_some()))
            }
            Items::Variable { values, .. } => Self::by(
                (0..values.len()).map(|item| values.value(item)),
                <[u8]>::len,
            ),
        }
    }

    fn by_word<const WIDTH: usize, K: Hash + Eq + Copy>(
        bytes: &[u8],
        word: impl Fn([u8; WIDTH]) -> K,
    ) -> Self {
        Self::by(bytes.as_chunks().0.iter().copied().map(word), |_| WIDTH)
    }

    fn by<K: Hash + Eq + Copy>(
        keys: impl ExactSizeIterator<Item = K>,
        size: impl Fn(K) -> usize,
    ) -> Self {
        let mut known = HashMap::with_hasher(RandomState::default());
        let (mut numbers, mut firsts, mut bytes) = (Vec::with_capacity(keys.len()), Vec::new(), 0);
        for key in keys {
            if let Some(number) = known.get(&key) {
                numbers.push(*number);
                continue;
            }
            bytes += size(key);
            if firsts.len() == MAX_ENTRIES || bytes > MAX_BYTES {
                break;
            }
            let number = firsts.len() as u16;
            known.insert(key, number);
            firsts.push(numbers.len() as u32);
            numbers.push(number);
        }
        Self { numbers, firsts }
    }

    pub fn len(&self) -> usize {
        self.numbers.len()
    }

    /// The dictionary of the first `count` items of `array`, unless over half are distinct.
    pub fn dictionary(self, array: &dyn Array, count: usize) -> Result<Option<Dictionary>> {
        let Self {
            mut numbers,
            mut firsts,
        } = self;
        numbers.truncate(count);
        firsts.retain(|first| (*first as usize) < count);
        if count == 0 || 2 * firsts.len() > count {
            return Ok(None);
        }
        let distinct = take(array, &UInt32Array::from(firsts), None)?;
        let mut order = sort_to_indices(&distinct, None, None)?.values().to_vec();
        let mut tally = vec![0_u32; order.len()];
        // An odd step does not keep to one column of a grid.
        for number in numbers.iter().step_by((count / SAMPLED_ITEMS) | 1) {
            tally[usize::from(*number)] += 1;
        }
        let commonest = (0..order.len()).max_by_key(|code| tally[order[*code] as usize]);
        order[..=commonest.unwrap_or(0)].rotate_right(1);

        let mut code_of = vec![0_u16; order.len()];
        for (code, number) in order.iter().enumerate() {
            code_of[*number as usize] = code as u16;
        }
        for number in &mut numbers {
            *number = code_of[usize::from(*number)];
        }
        let (bytes, width) = match order.len() {
            ..=256 => (
                numbers
                    .iter()
                    .map(|code| *code as u8)
                    .collect::<Vec<_>>()
                    .into(),
                1,
            ),
            _ => (Buffer::from_vec(numbers), 2),
        };
        Ok(Some(Dictionary {
            entries: take(&distinct, &UInt32Array::from(order), None)?,
            codes: Items::Fixed { bytes, width },
        }))
    }
}
