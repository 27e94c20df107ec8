//! Finds the elements behind runs of cells.

use std::ops::Range;

use super::cell_map::{ABSENT, CellMap, Detour, Kind, Placement};
use super::grid::Grid;
use super::runs::Run;

/// The elements behind consecutive cells: `start`, `start + step` and so on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Segment {
    /// `None` where the dataset lacks the variable.
    pub start: Option<usize>,
    pub step: usize,
    pub len: usize,
}

/// Consecutive cells of one dataset whose elements are evenly spaced, or that have none.
#[derive(Default)]
struct Block {
    dataset: usize,
    cells: Range<usize>,
    first: Option<usize>,
    step: usize,
}

impl Block {
    /// Its cells from `cell` on.
    #[inline]
    fn segment(&self, cell: usize) -> Segment {
        Segment {
            start: (self.first).map(|first| first + (cell - self.cells.start) * self.step),
            step: self.first.map_or(0, |_| self.step),
            len: self.cells.end - cell,
        }
    }
}

impl CellMap {
    /// The elements behind `runs`, in as few segments as their order allows.
    pub(crate) fn segments(&self, grid: &Grid, runs: &[Run]) -> Vec<Segment> {
        let mut segments: Vec<Segment> = Vec::with_capacity(runs.len());
        self.visit(grid, runs, |_, next| match segments.last_mut() {
            Some(last)
                if last.step == next.step
                    && last.start.map(|start| start + last.len * last.step) == next.start =>
            {
                last.len += next.len;
            }
            _ => segments.push(next),
        });
        segments
    }

    /// Splits `runs` into parts that each have one segment, and passes on both.
    #[inline]
    pub(crate) fn visit(&self, grid: &Grid, runs: &[Run], mut each: impl FnMut(Run, Segment)) {
        let (mut block, mut hint) = (Block::default(), 0);
        for &run in runs {
            let Placement { kind, first, .. } = self.placements[run.dataset()];
            let (start, step) = match kind {
                Kind::Absent => (None, 0),
                Kind::Constant => (Some(first), 0),
                Kind::Same => (Some(first + run.start()), 1),
                Kind::Strided | Kind::Along | Kind::Cropped => {
                    let (mut cell, end) = (run.start(), run.start() + run.len());
                    while cell < end {
                        if block.dataset != run.dataset() || !block.cells.contains(&cell) {
                            block = match kind {
                                Kind::Cropped => self.kept_block(run.dataset(), cell),
                                Kind::Along => self.stretch(run.dataset(), cell, &mut hint),
                                _ => (self.detours(run.dataset()).iter())
                                    .fold(self.block(grid, run.dataset(), cell), |block, it| {
                                        it.apply(grid, &block, cell, &mut hint)
                                    }),
                            };
                        }
                        let mut segment = block.segment(cell);
                        segment.len = segment.len.min(end - cell);
                        each(Run::new(run.dataset(), cell, segment.len), segment);
                        cell += segment.len;
                    }
                    continue;
                }
            };
            let len = run.len();
            each(run, Segment { start, step, len });
        }
    }

    /// For a map that follows the grid: that of just the elements of `runs`, one after another. It
    /// serves only cells of those runs. Also returns those elements, as runs within each dataset.
    pub(crate) fn cropped(&self, grid: &Grid, runs: &[Run]) -> (Self, Vec<Run>) {
        let mut placements = vec![ABSENT; self.placements.len()];
        let (mut kept, mut elements, mut total) = (Vec::with_capacity(runs.len()), Vec::new(), 0);
        self.visit(grid, runs, |run, Segment { start, len, .. }| {
            let (whole, part) = (
                self.placements[run.dataset()],
                &mut placements[run.dataset()],
            );
            if whole.kind == Kind::Absent {
                return;
            } else if part.kind == Kind::Absent {
                (part.kind, part.first, part.has_gaps) = (Kind::Cropped, total, whole.has_gaps);
            }
            kept.push((run, start.map(|_| total)));
            if let Some(start) = start {
                elements.push(Run::new(run.dataset(), start - whole.first, len));
                part.elements += len;
                total += len;
            }
        });
        let cell_map = Self {
            placements,
            strides: self.strides.clone(),
            detours: self.detours.clone(),
            kept,
        };
        (cell_map, elements)
    }

    fn kept_block(&self, dataset: usize, cell: usize) -> Block {
        let after = self
            .kept
            .partition_point(|(run, _)| (run.dataset(), run.start()) <= (dataset, cell));
        let (run, first) = self.kept[after - 1];
        let cells = run.start()..run.start() + run.len();
        assert!(
            run.dataset() == dataset && cells.contains(&cell),
            "a cell was cropped away"
        );
        Block {
            dataset,
            cells,
            first,
            step: 1,
        }
    }

    /// The rest of the stretch of the dataset's only route in which `cell` lies.
    #[inline]
    fn stretch(&self, dataset: usize, cell: usize, hint: &mut usize) -> Block {
        let route = &self.detours[dataset][0].route;
        let (target, end) = route.at(cell, hint);
        Block {
            dataset,
            cells: cell..end,
            first: target.map(|target| self.placements[dataset].first + target),
            step: route.step,
        }
    }

    /// The longest block around `cell`: it spans the inner axes that continue one stride.
    fn block(&self, grid: &Grid, dataset: usize, cell: usize) -> Block {
        let strides = &self.strides[grid.shapes().axes(dataset)];
        let sizes = grid
            .shapes()
            .sizes(dataset)
            .iter()
            .map(|size| *size as usize);
        let axes = sizes.zip(strides.iter().copied()).rev();
        let mut axes = axes.filter(|(size, _)| *size > 1).peekable();
        let (mut span, step) = axes.next().unwrap_or((1, 0));
        while let Some((size, _)) = axes.next_if(|(_, stride)| *stride == step * span) {
            span *= size;
        }
        let mut outer = cell / span;
        let cells = outer * span..(outer + 1) * span;
        let mut first = self.placements[dataset].first;
        for (size, stride) in axes {
            first += outer % size * stride;
            outer /= size;
        }
        Block {
            dataset,
            cells,
            first: Some(first),
            step,
        }
    }
}

impl Detour {
    /// The part of `block` from `cell` on that stays evenly spaced when this is added.
    fn apply(&self, grid: &Grid, block: &Block, cell: usize, hint: &mut usize) -> Block {
        let sizes = grid.shapes().sizes(block.dataset);
        let inner: usize = (sizes[self.axis + 1..].iter().map(|it| *it as usize)).product();
        let position = cell / inner % sizes[self.axis] as usize;
        let (target, end) = self.route.at(position, hint);
        let (positions, step) = match (self.route.step, inner) {
            (0, _) => (end - position, 0),
            (_, 1) => (end - position, self.stride),
            _ => (1, 0),
        };
        let first = block.segment(cell).start.zip(target);
        Block {
            dataset: block.dataset,
            cells: cell..block.cells.end.min((cell / inner + positions) * inner),
            first: first.map(|(first, target)| first + target * self.stride),
            step: block.step + step,
        }
    }
}
