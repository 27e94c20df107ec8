//! Chooses the cells that pass tests on elements, a bounded slab at a time.

use std::collections::VecDeque;

use arrow::buffer::BooleanBuffer;
use arrow::util::bit_iterator::BitSliceIterator;

use super::cell_map::CellMap;
use super::grid::Grid;
use super::runs::{Run, keep_set};

/// The most cells that are tested at once, which bounds the runs held in memory.
const WINDOW: usize = 1 << 16;

/// The outcome of a condition for each of a variable's own elements.
pub(crate) struct ElementMask<'a> {
    pub cell_map: &'a CellMap,
    pub passes: &'a BooleanBuffer,
    /// The outcome in a dataset that lacks the variable.
    pub absent_passes: bool,
}

impl ElementMask<'_> {
    /// Whether some cell of `dataset` passes.
    pub(crate) fn any(&self, dataset: usize) -> bool {
        let elements = self.cell_map.elements(dataset);
        let offset = self.passes.offset() + elements.start;
        match elements.len() {
            0 => self.absent_passes,
            _ if self.absent_passes && self.cell_map.has_gaps(dataset) => true,
            1 => self.passes.value(elements.start),
            len => BitSliceIterator::new(self.passes.values(), offset, len)
                .next()
                .is_some(),
        }
    }

    fn apply(&self, grid: &Grid, runs: &[Run]) -> Vec<Run> {
        let mut kept = Vec::with_capacity(runs.len());
        self.cell_map.visit(grid, runs, |run, segment| {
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
