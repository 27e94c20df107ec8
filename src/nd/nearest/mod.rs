//! Finds the nearest cell of a grid whose parts lie in many datasets.
//!
//! Each coordinate is matched on its own, among its values in all datasets. If no dataset has the
//! cell that this gives, they are on unlike grids, or the grid has a gap. The point is then matched
//! on the grid that lies around it. Values are floats here, whatever they stand for.

mod axis;
mod grids;

use std::sync::OnceLock;

pub(crate) use axis::Axis;
use axis::{Entry, Match};
use grids::Grids;

/// A dataset has the nearest value of an axis more than once.
pub(crate) struct Repeated {
    pub dataset: usize,
    pub axis: usize,
}

/// The coordinates of some datasets.
pub(crate) struct Nearest {
    /// At least one, with the same datasets in each.
    axes: Vec<Axis>,
    grids: OnceLock<Grids>,
}

/// A search's working memory, with a step for each axis.
#[derive(Default)]
pub(crate) struct Search(Vec<Step>);

#[derive(Clone, Default)]
struct Step {
    wanted: f64,
    nearest: Match,
    found: Vec<Entry>,
}

impl Nearest {
    pub(crate) fn new(mut axes: Vec<Axis>) -> Self {
        axes.iter_mut().for_each(Axis::finish);
        let grids = OnceLock::new();
        Self { axes, grids }
    }

    /// Passes on each dataset that has the cell nearest to a point, and the number of that cell.
    pub(crate) fn cells(
        &self,
        point: impl Iterator<Item = f64>,
        Search(steps): &mut Search,
        mut each: impl FnMut(usize, usize),
    ) -> Result<(), Repeated> {
        steps.resize(self.axes.len(), Step::default());
        for ((axis, wanted), step) in self.axes.iter().zip(point).zip(&mut *steps) {
            let Some(nearest) = axis.matching.nearest(&axis.entries, wanted) else {
                return Ok(());
            };
            (step.wanted, step.nearest) = (wanted, nearest);
        }
        if !self.holders(steps, &mut each)? {
            let grids = self.grids.get_or_init(|| Grids::new(&self.axes));
            let point = Vec::from_iter(steps.iter().map(|it| (it.wanted, it.nearest)));
            if let Some(cell) = grids.nearest(&self.axes, &point) {
                (steps.iter_mut().zip(cell)).for_each(|(step, own)| step.nearest = own);
                self.holders(steps, &mut each)?;
            }
        }
        Ok(())
    }

    /// Passes on the datasets that have the nearest value of each step. Returns whether any has.
    fn holders(
        &self,
        steps: &mut [Step],
        each: &mut impl FnMut(usize, usize),
    ) -> Result<bool, Repeated> {
        for (axis, step) in self.axes.iter().zip(&mut *steps) {
            (axis.matching).find(&axis.entries, step.nearest.value, &mut step.found);
        }
        let holders = |at: usize| {
            let (parts, found) = (&self.axes[at].parts, steps[at].found.iter());
            found.map(move |it| &parts[it.part as usize].datasets)
        };
        let rarest =
            (0..self.axes.len()).min_by_key(|at| holders(*at).map(Vec::len).sum::<usize>());
        let mut is_held = false;
        for &dataset in holders(rarest.unwrap_or(0)).flatten() {
            if let Some(cell) = self.cell(dataset, steps)? {
                each(dataset as usize, cell);
                is_held = true;
            }
        }
        Ok(is_held)
    }

    /// The cell of `dataset` that each step has found, if any.
    fn cell(&self, dataset: u32, steps: &[Step]) -> Result<Option<usize>, Repeated> {
        let (mut cell, mut repeated) = (0, None);
        for (at, (axis, Step { found, .. })) in self.axes.iter().zip(steps).enumerate() {
            let (part, stride) = axis.datasets[dataset as usize];
            let mut own = found[found.partition_point(|it| it.part < part)..].iter();
            let Some(entry) = own.next().filter(|it| it.part == part) else {
                return Ok(None);
            };
            cell += entry.position as usize * stride as usize;
            repeated = repeated.or(own.next().filter(|it| it.part == part).map(|_| at));
        }
        let dataset = dataset as usize;
        repeated.map_or(Ok(Some(cell)), |axis| Err(Repeated { dataset, axis }))
    }
}
