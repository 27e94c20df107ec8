//! Some cells, with the columns of a scan in memory.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::BooleanBuffer;
use datafusion::execution::memory_pool::MemoryReservation;

use super::cell_filter::ElementCondition;
use crate::Result;
use crate::nd::broadcast::{
    ElementMask, Grid, Layout, Run, Segment, gather, nan_to_null, positions,
};
use crate::table::scan::ViewColumn;

/// The flat elements of a column, before they are broadcast.
pub(super) enum Elements {
    /// A variable's, in which NaN is missing.
    Values(ArrayRef),
    /// One per dataset.
    PerDataset(ArrayRef),
    /// 0, 1, 2 and so on, up to this many.
    Counting(usize),
}

impl Elements {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Values(array) | Self::PerDataset(array) => array.len(),
            Self::Counting(len) => *len,
        }
    }

    pub(super) fn gather(&self, segments: &[Segment]) -> Result<ArrayRef> {
        match self {
            Self::Values(array) => Ok(nan_to_null(gather(array, segments)?)),
            Self::PerDataset(array) => gather(array, segments),
            Self::Counting(_) => Ok(Arc::new(positions(segments))),
        }
    }

    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Values(array) | Self::PerDataset(array) => array.get_array_memory_size(),
            Self::Counting(_) => 0,
        }
    }
}

/// A column, placed on the grid.
pub(super) struct Placed {
    pub elements: Elements,
    pub layout: Layout,
    pub _memory: MemoryReservation,
}

/// The outcome of a condition on the elements of one column.
struct Outcome {
    column: Arc<Placed>,
    passes: BooleanBuffer,
    absent_passes: bool,
}

impl Outcome {
    fn mask(&self) -> ElementMask<'_> {
        ElementMask {
            layout: &self.column.layout,
            passes: &self.passes,
            absent_passes: self.absent_passes,
        }
    }
}

pub(in crate::sql::views) struct Loaded {
    pub grid: Arc<Grid>,
    /// The cells that may match. The outcomes tell which do.
    pub runs: Vec<Run>,
    /// In the order of the reader's columns; `None` until read.
    columns: Vec<Option<Arc<Placed>>>,
    outcomes: Vec<Outcome>,
}

impl Loaded {
    /// All cells of `grid`, with none of `columns` columns read.
    pub(super) fn new(grid: Grid, columns: usize) -> Self {
        let datasets: Vec<_> = (0..grid.datasets())
            .filter(|dataset| grid.cells(*dataset) > 0)
            .collect();
        Self {
            runs: grid.runs(&datasets),
            grid: Arc::new(grid),
            columns: vec![None; columns],
            outcomes: Vec::new(),
        }
    }

    /// Just the cells of `runs`, which have passed the conditions so far.
    pub(super) fn window(&self, runs: Vec<Run>) -> Self {
        Self {
            grid: self.grid.clone(),
            runs,
            columns: self.columns.clone(),
            outcomes: Vec::new(),
        }
    }

    /// The datasets that the runs lie in.
    pub(in crate::sql::views) fn datasets(&self) -> Vec<usize> {
        let mut datasets: Vec<_> = self.runs.iter().map(|run| run.dataset()).collect();
        datasets.dedup();
        datasets
    }

    pub(super) fn set(&mut self, column: usize, placed: Placed) {
        self.columns[column] = Some(Arc::new(placed));
    }

    fn placed(&self, column: usize) -> &Arc<Placed> {
        self.columns[column]
            .as_ref()
            .expect("a column is read before it is used")
    }

    /// Evaluates `condition` on a column's own elements, and drops the datasets that it rules out.
    pub(super) fn test(
        &mut self,
        column: usize,
        view: &ViewColumn,
        condition: &ElementCondition,
    ) -> Result<()> {
        let column = self.placed(column).clone();
        let datasets = self.datasets();
        let any_absent = datasets
            .iter()
            .any(|dataset| column.layout.elements(*dataset).is_empty());
        let outcome = Outcome {
            passes: condition.evaluate(&column.elements)?,
            absent_passes: any_absent && condition.evaluate_null(view)?,
            column,
        };
        if any_absent || outcome.passes.count_set_bits() < outcome.passes.len() {
            let (mask, mut last) = (outcome.mask(), None);
            self.runs.retain(|run| {
                last = last.filter(|(dataset, _)| *dataset == run.dataset());
                last.get_or_insert_with(|| (run.dataset(), mask.any(run.dataset())))
                    .1
            });
            self.outcomes.push(outcome);
        }
        Ok(())
    }

    pub(super) fn masks(&self) -> Vec<ElementMask<'_>> {
        self.outcomes.iter().map(Outcome::mask).collect()
    }

    pub(in crate::sql::views) fn layout(&self, column: usize) -> &Layout {
        &self.placed(column).layout
    }

    /// A column's value in each cell of `runs`.
    pub(in crate::sql::views) fn column(&self, column: usize, runs: &[Run]) -> Result<ArrayRef> {
        self.placed(column)
            .elements
            .gather(&self.layout(column).segments(&self.grid, runs))
    }

    /// The same, but NaN in a variable stays NaN.
    pub(in crate::sql::views) fn column_with_nan(
        &self,
        column: usize,
        runs: &[Run],
    ) -> Result<ArrayRef> {
        match &self.placed(column).elements {
            Elements::Values(values) => {
                gather(values, &self.layout(column).segments(&self.grid, runs))
            }
            _ => self.column(column, runs),
        }
    }
}
