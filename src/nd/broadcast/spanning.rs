//! The cell map of all combinations of the elements of some variables.

use std::sync::Arc;

use super::cell_map::{CellMap, Detour};
use super::grid::Grid;
use super::route::Route;
use super::runs::Run;

impl CellMap {
    /// The coarsest map in which cells that share an element do so in all of `cell_maps` too.
    /// Also returns its number of elements. Each cell has one.
    pub(crate) fn spanning(grid: &Grid, datasets: &[usize], cell_maps: &[&Self]) -> (Self, usize) {
        let (mut cell_map, mut total) = (Self::absent(grid), 0);
        for &dataset in datasets {
            let mut elements = 1;
            let axes = grid
                .shapes()
                .axes(dataset)
                .zip(grid.shapes().sizes(dataset));
            for (axis, (among_all, &size)) in axes.enumerate().rev() {
                let detours = cell_maps.iter().flat_map(|other| other.detours(dataset));
                let routes = detours.filter(|it| it.axis == axis).map(|it| &it.route);
                if cell_maps.iter().any(|other| other.strides[among_all] != 0)
                    || routes.clone().any(|route| route.step != 0)
                {
                    cell_map.strides[among_all] = elements;
                    elements *= size as usize;
                } else if let Some((route, targets)) = common(routes) {
                    let (route, stride) = (route.into(), elements);
                    cell_map.add_detour(
                        dataset,
                        Detour {
                            axis,
                            route,
                            stride,
                        },
                    );
                    elements *= targets;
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
            for (axis, (&size, &stride)) in axes.enumerate().rev() {
                let inner = starts.len();
                if stride != 0 && len == cells {
                    len *= size as usize;
                } else if stride != 0 {
                    for position in inner..inner * size as usize {
                        starts.push(starts[position - inner] + cells);
                    }
                } else if let Some(detour) = self.detours(dataset).iter().find(|it| it.axis == axis)
                {
                    for first in &detour.route.firsts()[1..] {
                        (0..inner).for_each(|at| starts.push(starts[at] + first * cells));
                    }
                }
                cells *= size as usize;
            }
            runs.extend(starts.iter().map(|start| Run::new(dataset, *start, len)));
        }
        runs
    }
}

/// [`Route::common`] for any number of routes but none.
fn common<'a>(mut routes: impl Iterator<Item = &'a Arc<Route>>) -> Option<(Route, usize)> {
    let first = routes.next()?;
    let mut others = routes.filter(|route| !Arc::ptr_eq(route, first));
    let start = first.common(others.next().unwrap_or(first));
    Some(others.fold(start, |(so_far, _), route| so_far.common(route)))
}
