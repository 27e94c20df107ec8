//! The map from the cells of a grid to the elements of one variable.

use std::ops::Range;
use std::sync::Arc;

use super::grid::{Grid, Shapes};
use super::route::Route;
use super::runs::Run;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Absent,
    /// One element serves all cells.
    Constant,
    /// Element and cell have the same number.
    Same,
    /// The element follows from a stride per axis of the grid, and from any detours.
    Strided,
    /// The cell's number is a position of one route, and the element its target.
    Along,
    /// Only the elements of some runs are there.
    Cropped,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Placement {
    pub kind: Kind,
    pub has_gaps: bool,
    pub first: usize,
    pub elements: usize,
}

pub(super) const ABSENT: Placement = Placement {
    kind: Kind::Absent,
    has_gaps: false,
    first: 0,
    elements: 0,
};

/// A dimension of a variable that the anchor lacks, and the route to it from one of its axes.
#[derive(Clone, Debug)]
pub(super) struct Detour {
    pub axis: usize,
    pub route: Arc<Route>,
    pub stride: usize,
}

/// What the links of a dataset say of a dimension.
pub(crate) enum Lead {
    /// None leads there.
    Nowhere,
    /// This route does, from this axis of the anchor.
    From(usize, Arc<Route>),
    Blocked,
}

/// Where each cell of a grid finds its element among the flat values of a variable.
#[derive(Debug)]
pub(crate) struct CellMap {
    pub(super) placements: Vec<Placement>,
    /// One per axis of the grid; zero where the variable does not vary.
    pub(super) strides: Vec<usize>,
    /// By dataset, if any has some.
    pub(super) detours: Vec<Vec<Detour>>,
    /// The runs that are served, where cropped, and the first element of each that has any.
    pub(super) kept: Vec<(Run, Option<usize>)>,
}

impl CellMap {
    pub(super) fn absent(grid: &Grid) -> Self {
        Self {
            placements: vec![ABSENT; grid.datasets()],
            strides: vec![0; grid.shapes().axis_count()],
            detours: Vec::new(),
            kept: Vec::new(),
        }
    }

    /// Places a variable whose row `i` belongs to `datasets[i]` and has the elements `items(i)`.
    ///
    /// `lead` is asked about each axis of each row. Other dimensions are matched by name, and those
    /// of size 1 are ignored. A row that still does not fit is passed to `misfit`, and counts as
    /// absent.
    pub(crate) fn of_variable(
        grid: &Grid,
        datasets: &[usize],
        shapes: &Shapes,
        items: impl Fn(usize) -> Range<usize>,
        mut lead: impl FnMut(usize, usize) -> Lead,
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
            let (mut stride, mut detours) = (1, Vec::new());
            for (own, &size) in shapes.sizes(row).iter().enumerate().rev() {
                let axis = match (lead(row, own), &fixed_axes) {
                    (Lead::From(axis, route), _) => {
                        detours.push(Detour {
                            axis,
                            route,
                            stride,
                        });
                        stride *= size as usize;
                        continue;
                    }
                    (Lead::Blocked, _) => None,
                    _ if size == 1 => continue,
                    (_, Some(axes)) => axes[own],
                    (_, None) => grid.axis(dataset, shapes.name(row, own)),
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
            for detour in detours {
                cell_map.add_detour(dataset, detour);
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

    /// Records a dataset whose strides and detours are set.
    pub(super) fn place(&mut self, grid: &Grid, dataset: usize, first: usize, elements: usize) {
        let strides = &self.strides[grid.shapes().axes(dataset)];
        let used = || strides.iter().filter(|stride| **stride != 0);
        let (in_order, varies) = (|| used().rev().is_sorted(), || used().next().is_some());
        let (cells, detours) = (grid.cells(dataset), self.detours(dataset));
        let kind = match detours {
            [] if elements == cells && in_order() => Kind::Same,
            [] if elements == 1 => Kind::Constant,
            [only] if only.route.len() == cells && only.stride == 1 && !varies() => Kind::Along,
            _ => Kind::Strided,
        };
        self.placements[dataset] = Placement {
            kind,
            has_gaps: detours.iter().any(|detour| detour.route.has_gaps),
            first,
            elements,
        };
    }

    /// The elements of a dataset; none if it lacks the variable.
    pub(crate) fn elements(&self, dataset: usize) -> Range<usize> {
        let placement = self.placements[dataset];
        placement.first..placement.first + placement.elements
    }

    /// Whether some cells of a dataset may have no element, though others have.
    pub(crate) fn has_gaps(&self, dataset: usize) -> bool {
        self.placements[dataset].has_gaps
    }

    pub(super) fn detours(&self, dataset: usize) -> &[Detour] {
        self.detours.get(dataset).map_or(&[], Vec::as_slice)
    }

    pub(super) fn add_detour(&mut self, dataset: usize, detour: Detour) {
        self.detours.resize(self.placements.len(), Vec::new());
        self.detours[dataset].push(detour);
    }

    /// Whether later cells have later elements, one for each, so that it can be cropped.
    pub(crate) fn follows_grid(&self) -> bool {
        let mut placements = self.placements.iter().enumerate();
        placements.all(|(dataset, placement)| match placement.kind {
            Kind::Along => self.detours(dataset)[0].route.step == 1,
            kind => matches!(kind, Kind::Same | Kind::Absent),
        })
    }
}
