//! Turns the keys of a dictionary into its entries.

use std::iter::repeat_n;

use super::simd::vectorized;

/// The keys that are checked for being all the same.
const BLOCK: usize = 64;

/// Whether all `keys` are below `entries`.
pub(crate) fn are_below<K: Copy + Ord + Into<u64>>(keys: &[K], entries: usize) -> bool {
    let greatest = vectorized(
        #[inline(always)]
        || keys.iter().copied().reduce(K::max),
    );
    greatest.is_none_or(|greatest| greatest.into() < entries as u64)
}

/// Appends the entry of each key to `values`. `None` if a key has no entry.
///
/// The keys are checked with vector instructions. Those that gather are no faster than plain loads,
/// and on several processors much slower.
pub(crate) fn look_up<T: Copy, K: Copy + Ord + Into<u64>>(
    entries: &[T],
    keys: &[K],
    values: &mut Vec<T>,
) -> Option<()> {
    // SAFETY: this is called only if every key is below the number of entries.
    let entry = |key: &K| unsafe { *entries.get_unchecked((*key).into() as usize) };
    are_below(keys, entries.len()).then(|| {
        let (blocks, rest) = keys.as_chunks::<BLOCK>();
        for block @ [first, .., last] in blocks {
            // Padding, and land in a grid of the sea, are long stretches of one key.
            match first == last && block.iter().fold(true, |all, key| all & (key == first)) {
                true => values.extend(repeat_n(entry(first), BLOCK)),
                false => values.extend(block.iter().map(entry)),
            }
        }
        values.extend(rest.iter().map(entry));
    })
}
