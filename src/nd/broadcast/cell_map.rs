//! The map from the cells of a grid to the elements of one variable.

use std::ops::Range;

use super::grid::{Grid, Shapes};
use super::runs::Run;
use crate::{Error, Result};

/// The elements behind consecutive cells: `start`, `start + step` and so on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Segment {
    /// `None` where the dataset lacks the variable.
    pub start: Option<usize>,
    pub step: usize,
    pub len: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Absent,
    /// One element serves all cells.
    Constant,
    /// Element and cell have the same number.
    Same,
    /// The element follows from a stride per axis of the grid.
    Strided,
    /// As `Same`, but only the elements of some runs are there.
    Cropped,
}

#[derive(Clone, Copy, Debug)]
struct Placement {
    kind: Kind,
    first: usize,
    elements: usize,
}

const ABSENT: Placement = Placement {
    kind: Kind::Absent,
    first: 0,
    elements: 0,
};

/// Where each cell of a grid finds its element among the flat values of a variable.
#[derive(Debug)]
pub(crate) struct CellMap {
    placements: Vec<Placement>,
    /// One per axis of the grid; zero where the variable does not vary.
    strides: Vec<usize>,
    /// The runs whose elements are there, where cropped, and the first element of each.
    kept: Vec<(Run, usize)>,
}

/// Consecutive cells of one dataset whose elements are evenly spaced.
#[derive(Default)]
struct Block {
    dataset: usize,
    cells: Range<usize>,
    first: usize,
    step: usize,
}

impl CellMap {
    fn absent(grid: &Grid) -> Self {
        Self {
            placements: vec![ABSENT; grid.datasets()],
            strides: vec![0; grid.shapes().axis_count()],
            kept: Vec::new(),
        }
    }

    /// Places a variable whose row `i` belongs to `datasets[i]` and has the elements `items(i)`.
    ///
    /// Dimensions are matched by name, and those of size 1 are ignored. A row that still does not
    /// fit is passed to `misfit`, and counts as absent.
    pub(crate) fn of_variable(
        grid: &Grid,
        datasets: &[usize],
        shapes: &Shapes,
        items: impl Fn(usize) -> Range<usize>,
        mut misfit: impl FnMut(usize),
    ) -> Result<Self> {
        let mut cell_map = Self::absent(grid);
        let fixed_axes: Option<Vec<_>> = (shapes.fixed_names().zip(grid.shapes().fixed_names()))
            .map(|(own, all)| {
                own.iter()
                    .map(|n| all.iter().position(|a| a == n))
                    .collect()
            });
        'rows: for (row, &dataset) in datasets.iter().enumerate() {
            if !shapes.is_present(row) || grid.cells(dataset) == 0 {
                continue;
            }
            let elements = items(row).len();
            if elements != shapes.elements(row) {
                let shape = shapes.describe(row);
                return Err(Error::Format(format!(
                    "{elements} values have the shape {shape}"
                )));
            }
            let grid_sizes = grid.shapes().sizes(dataset);
            let strides = &mut cell_map.strides[grid.shapes().axes(dataset)];
            let mut stride = 1;
            for (own, &size) in shapes.sizes(row).iter().enumerate().rev() {
                if size == 1 {
                    continue;
                }
                let axis = match &fixed_axes {
                    Some(axes) => axes[own],
                    None => grid.axis(dataset, shapes.name(row, own)),
                };
                match axis.filter(|axis| grid_sizes[*axis] == size) {
                    Some(axis) => strides[axis] = stride,
                    None => {
                        strides.fill(0);
                        misfit(row);
                        continue 'rows;
                    }
                }
                stride *= size as usize;
            }
            cell_map.place(grid, dataset, items(row).start, elements);
        }
        Ok(cell_map)
    }

    /// Places a column whose element `i` serves all cells of `datasets[i]`.
    pub(crate) fn per_dataset(grid: &Grid, datasets: &[usize]) -> Self {
        let mut cell_map = Self::absent(grid);
        for (row, &dataset) in datasets.iter().enumerate() {
            cell_map.place(grid, dataset, row, 1);
        }
        cell_map
    }

    /// Places the sequence 0, 1, 2, ... along the dimension `name`.
    pub(crate) fn along(grid: &Grid, datasets: &[usize], name: &str) -> Self {
        let mut cell_map = Self::absent(grid);
        for &dataset in datasets {
            if let Some(axis) = grid.axis(dataset, name) {
                let size = grid.shapes().sizes(dataset)[axis] as usize;
                cell_map.strides[grid.shapes().axes(dataset)][axis] = usize::from(size > 1);
                cell_map.place(grid, dataset, 0, size);
            }
        }
        cell_map
    }

    /// The coarsest map in which cells that share an element do so in all of `cell_maps` too.
    /// Also returns its number of elements.
    pub(crate) fn spanning(grid: &Grid, datasets: &[usize], cell_maps: &[&Self]) -> (Self, usize) {
        let (mut cell_map, mut total) = (Self::absent(grid), 0);
        for &dataset in datasets {
            let mut elements = 1;
            let axes = grid
                .shapes()
                .axes(dataset)
                .zip(grid.shapes().sizes(dataset));
            for (axis, &size) in axes.rev() {
                if cell_maps.iter().any(|other| other.strides[axis] != 0) {
                    cell_map.strides[axis] = elements;
                    elements *= size as usize;
                }
            }
            cell_map.place(grid, dataset, total, elements);
            total += elements;
        }
        (cell_map, total)
    }

    /// For a map that [`Self::spanning`] made: one cell for each element, in their order.
    pub(crate) fn examples(&self, grid: &Grid, datasets: &[usize]) -> Vec<Run> {
        let (mut runs, mut starts) = (Vec::with_capacity(datasets.len()), Vec::new());
        for &dataset in datasets {
            let strides = &self.strides[grid.shapes().axes(dataset)];
            let axes = grid.shapes().sizes(dataset).iter().zip(strides);
            let (mut len, mut cells) = (1, 1);
            starts.clear();
            starts.push(0);
            for (&size, &stride) in axes.rev() {
                if stride != 0 && len == cells {
                    len *= size as usize;
                } else if stride != 0 {
                    let inner = starts.len();
                    for position in inner..inner * size as usize {
                        starts.push(starts[position - inner] + cells);
                    }
                }
                cells *= size as usize;
            }
            runs.extend(starts.iter().map(|start| Run::new(dataset, *start, len)));
        }
        runs
    }

    /// Whether the variable has the anchor's shape wherever it is present.
    pub(crate) fn follows_grid(&self) -> bool {
        let mut kinds = self.placements.iter().map(|placement| placement.kind);
        kinds.all(|kind| matches!(kind, Kind::Same | Kind::Absent))
    }

    /// For a map that follows the grid: that of just the elements of `runs`, one after another.
    /// It serves only cells of those runs.
    pub(crate) fn cropped(&self, runs: &[Run]) -> Self {
        let mut placements = vec![ABSENT; self.placements.len()];
        let (mut kept, mut total) = (Vec::with_capacity(runs.len()), 0);
        for &run in runs
            .iter()
            .filter(|run| self.placements[run.dataset()].kind != Kind::Absent)
        {
            let placement = &mut placements[run.dataset()];
            if placement.kind == Kind::Absent {
                (placement.kind, placement.first) = (Kind::Cropped, total);
            }
            placement.elements += run.len();
            kept.push((run, total));
            total += run.len();
        }
        Self {
            placements,
            strides: self.strides.clone(),
            kept,
        }
    }

    /// Records a dataset whose strides are set.
    fn place(&mut self, grid: &Grid, dataset: usize, first: usize, elements: usize) {
        let in_order = || {
            let strides = &self.strides[grid.shapes().axes(dataset)];
            strides
                .iter()
                .filter(|stride| **stride != 0)
                .rev()
                .is_sorted()
        };
        let kind = if elements == grid.cells(dataset) && in_order() {
            Kind::Same
        } else if elements == 1 {
            Kind::Constant
        } else {
            Kind::Strided
        };
        self.placements[dataset] = Placement {
            kind,
            first,
            elements,
        };
    }

    /// The elements of a dataset; none if it lacks the variable.
    pub(crate) fn elements(&self, dataset: usize) -> Range<usize> {
        let placement = self.placements[dataset];
        placement.first..placement.first + placement.elements
    }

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
        let mut block = Block::default();
        for &run in runs {
            let Placement { kind, first, .. } = self.placements[run.dataset()];
            let (start, step) = match kind {
                Kind::Absent => (None, 0),
                Kind::Constant => (Some(first), 0),
                Kind::Same => (Some(first + run.start()), 1),
                Kind::Strided | Kind::Cropped => {
                    let (mut cell, end) = (run.start(), run.start() + run.len());
                    while cell < end {
                        if block.dataset != run.dataset() || !block.cells.contains(&cell) {
                            block = match kind {
                                Kind::Cropped => self.kept_block(run.dataset(), cell),
                                _ => self.block(grid, run.dataset(), cell),
                            };
                        }
                        let (step, len) = (block.step, block.cells.end.min(end) - cell);
                        let start = Some(block.first + (cell - block.cells.start) * step);
                        each(
                            Run::new(run.dataset(), cell, len),
                            Segment { start, step, len },
                        );
                        cell += len;
                    }
                    continue;
                }
            };
            let len = run.len();
            each(run, Segment { start, step, len });
        }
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
            first,
            step,
        }
    }
}
