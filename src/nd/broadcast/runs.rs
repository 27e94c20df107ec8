//! Cells as runs of neighbours.

use arrow::buffer::BooleanBuffer;
use arrow::util::bit_iterator::BitSliceIterator;

/// Consecutive cells of one dataset. Never empty.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Run {
    dataset: u32,
    start: u32,
    len: u32,
}

impl Run {
    #[inline]
    pub(crate) fn new(dataset: usize, start: usize, len: usize) -> Self {
        // A grid has fewer than 2^31 datasets, and each of them fewer than 2^31 cells.
        Self {
            dataset: dataset as u32,
            start: start as u32,
            len: len as u32,
        }
    }

    #[inline]
    pub(crate) fn dataset(self) -> usize {
        self.dataset as usize
    }

    #[inline]
    pub(crate) fn start(self) -> usize {
        self.start as usize
    }

    #[inline]
    pub(crate) fn len(self) -> usize {
        self.len as usize
    }

    /// `len` cells from the `offset`th of this run.
    #[inline]
    pub(crate) fn part(self, offset: usize, len: usize) -> Self {
        Self::new(self.dataset(), self.start() + offset, len)
    }

    /// Appends this run to `runs`, as part of the last one if it follows on.
    #[inline]
    pub(crate) fn push_onto(self, runs: &mut Vec<Run>) {
        match runs.last_mut() {
            Some(last) if last.dataset == self.dataset && last.start + last.len == self.start => {
                last.len += self.len;
            }
            _ => runs.push(self),
        }
    }
}

pub(crate) fn cell_count(runs: &[Run]) -> usize {
    runs.iter().map(|run| run.len()).sum()
}

/// The cells of `runs` whose bit is set in `mask`, which has one bit per cell.
pub(crate) fn select(runs: &[Run], mask: &BooleanBuffer) -> Vec<Run> {
    let (mut kept, mut offset) = (Vec::new(), 0);
    for &run in runs {
        keep_set(run, mask, offset, &mut kept);
        offset += run.len();
    }
    kept
}

#[inline]
pub(super) fn keep_set(run: Run, mask: &BooleanBuffer, offset: usize, kept: &mut Vec<Run>) {
    for (start, end) in BitSliceIterator::new(mask.values(), mask.offset() + offset, run.len()) {
        run.part(start, end - start).push_onto(kept);
    }
}
