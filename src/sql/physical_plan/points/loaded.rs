//! Some cells, with the columns of a scan in memory.

use std::sync::Arc;

use arrow::array::{AnyDictionaryArray, ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;
use datafusion::execution::memory_pool::MemoryReservation;

use super::cell_conditions::ElementCondition;
use super::elements::Elements;
use crate::Result;
use crate::nd::broadcast::{CellMap, ElementMask, Grid, Run, gather};
use crate::table::scan::ViewColumn;

/// A column, placed on the grid.
pub(super) struct Placed {
    pub elements: Elements,
    pub cell_map: CellMap,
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
            cell_map: &self.column.cell_map,
            passes: &self.passes,
            absent_passes: self.absent_passes,
        }
    }
}

pub(crate) struct Loaded {
    pub grid: Arc<Grid>,
    /// The cells that may match. The outcomes tell which do.
    pub runs: Vec<Run>,
    /// In the order of the reader's columns; `None` until read.
    columns: Vec<Option<Arc<Placed>>>,
    outcomes: Vec<Outcome>,
    /// The conditions on elements that failed, by position. They are tried again on the cells that
    /// the others leave.
    pub(super) postponed: Vec<usize>,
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
            postponed: Vec::new(),
            outcomes: Vec::new(),
        }
    }

    /// Just the cells of `runs`, which have passed the conditions so far.
    pub(super) fn window(&self, runs: Vec<Run>) -> Self {
        Self {
            grid: self.grid.clone(),
            runs,
            columns: self.columns.clone(),
            postponed: self.postponed.clone(),
            outcomes: Vec::new(),
        }
    }

    /// The datasets that the runs lie in.
    pub(crate) fn datasets(&self) -> Vec<usize> {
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
            .any(|dataset| column.cell_map.elements(*dataset).is_empty());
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

    pub(crate) fn cell_map(&self, column: usize) -> &CellMap {
        &self.placed(column).cell_map
    }

    /// The elements of a variable that has been read as codes.
    pub(crate) fn dictionary(&self, column: usize) -> Option<&dyn AnyDictionaryArray> {
        match &self.placed(column).elements {
            Elements::Values(values) => values.as_any_dictionary_opt(),
            _ => None,
        }
    }

    /// The code of such a variable in each cell of `runs`.
    pub(crate) fn codes(&self, column: usize, runs: &[Run]) -> Result<ArrayRef> {
        let dictionary = self.dictionary(column).expect("the column has codes");
        gather(
            dictionary.keys(),
            &self.cell_map(column).segments(&self.grid, runs),
        )
    }

    /// A column's value in each cell of `runs`.
    pub(crate) fn column(&self, column: usize, runs: &[Run]) -> Result<ArrayRef> {
        self.placed(column)
            .elements
            .gather(&self.cell_map(column).segments(&self.grid, runs))
    }

    /// The same, but NaN in a variable stays NaN.
    pub(crate) fn column_with_nan(&self, column: usize, runs: &[Run]) -> Result<ArrayRef> {
        match &self.placed(column).elements {
            Elements::Values(values) => {
                gather(values, &self.cell_map(column).segments(&self.grid, runs))
            }
            _ => self.column(column, runs),
        }
    }
}
