//! The form in which the groups of some cells are handed over.

use std::iter::once;

use arrow::buffer::BooleanBuffer;

/// Consecutive cells of a slab that belong to one group.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stretch {
    pub len: u32,
    pub group: u32,
}

impl Stretch {
    /// `changes` has a bit for each cell but the last, set where a stretch ends with that cell.
    /// `group` is given the number of a stretch, and its first cell.
    pub(super) fn between(
        changes: &BooleanBuffer,
        group: impl Fn(usize, usize) -> u32,
    ) -> Vec<Self> {
        let lasts = changes.set_indices().chain(once(changes.len()));
        let (mut stretches, mut start) = (Vec::with_capacity(changes.count_set_bits() + 1), 0);
        for (number, last) in lasts.enumerate() {
            stretches.push(Self {
                len: (last + 1 - start) as u32,
                group: group(number, start),
            });
            start = last + 1;
        }
        stretches
    }
}
