//! Chooses cells as runs, a bounded slab at a time.

use std::collections::VecDeque;

use arrow::buffer::BooleanBuffer;
use arrow::util::bit_iterator::BitSliceIterator;

use super::{Grid, Layout};

/// The most cells that are tested at once, which bounds the runs held in memory.
const WINDOW: usize = 1 << 16;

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
fn keep_set(run: Run, mask: &BooleanBuffer, offset: usize, kept: &mut Vec<Run>) {
    for (start, end) in BitSliceIterator::new(mask.values(), mask.offset() + offset, run.len()) {
        run.part(start, end - start).push_onto(kept);
    }
}

/// The outcome of a condition for each of a variable's own elements.
pub(crate) struct ElementMask<'a> {
    pub layout: &'a Layout,
    pub passes: &'a BooleanBuffer,
    /// The outcome in a dataset that lacks the variable.
    pub absent_passes: bool,
}

impl ElementMask<'_> {
    /// Whether some cell of `dataset` passes.
    pub(crate) fn any(&self, dataset: usize) -> bool {
        let elements = self.layout.elements(dataset);
        let offset = self.passes.offset() + elements.start;
        match elements.len() {
            0 => self.absent_passes,
            1 => self.passes.value(elements.start),
            len => BitSliceIterator::new(self.passes.values(), offset, len)
                .next()
                .is_some(),
        }
    }

    fn apply(&self, grid: &Grid, runs: &[Run]) -> Vec<Run> {
        let mut kept = Vec::with_capacity(runs.len());
        self.layout.visit(grid, runs, |run, segment| {
            match (segment.start, segment.step) {
                (None, _) if self.absent_passes => run.push_onto(&mut kept),
                (Some(start), 0) if self.passes.value(start) => run.push_onto(&mut kept),
                (None, _) | (_, 0) => {}
                (Some(start), 1) => keep_set(run, self.passes, start, &mut kept),
                (Some(start), step) => (0..run.len())
                    .filter(|cell| self.passes.value(start + cell * step))
                    .for_each(|cell| run.part(cell, 1).push_onto(&mut kept)),
            }
        });
        kept
    }
}

/// A cursor over those of some cells that pass some masks.
pub(crate) struct Slabs {
    untested: VecDeque<Run>,
    passed: VecDeque<Run>,
}

impl Slabs {
    pub(crate) fn new(runs: Vec<Run>) -> Self {
        Self {
            untested: runs.into(),
            passed: VecDeque::new(),
        }
    }

    /// The next `max_cells` cells that pass all `masks`, or fewer at the end.
    pub(crate) fn next(
        &mut self,
        grid: &Grid,
        masks: &[ElementMask],
        max_cells: usize,
    ) -> Option<Vec<Run>> {
        let mut slab = Vec::new();
        let mut cells = move_cells(&mut self.passed, &mut slab, max_cells);
        while cells < max_cells && !self.untested.is_empty() {
            let mut window = Vec::new();
            move_cells(&mut self.untested, &mut window, WINDOW);
            self.passed = masks
                .iter()
                .fold(window, |runs, mask| mask.apply(grid, &runs))
                .into();
            cells += move_cells(&mut self.passed, &mut slab, max_cells - cells);
        }
        (cells > 0).then_some(slab)
    }
}

/// Moves up to `wanted` cells, and returns how many.
fn move_cells(from: &mut VecDeque<Run>, to: &mut Vec<Run>, wanted: usize) -> usize {
    let mut left = wanted;
    while left > 0
        && let Some(run) = from.pop_front()
    {
        let len = run.len().min(left);
        if len < run.len() {
            from.push_front(run.part(len, run.len() - len));
        }
        run.part(0, len).push_onto(to);
        left -= len;
    }
    wanted - left
}
