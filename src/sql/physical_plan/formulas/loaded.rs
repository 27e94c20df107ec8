//! Some cells, with the columns of a scan in memory.

use std::sync::Arc;

use arrow::array::{AnyDictionaryArray, ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;
use datafusion::execution::memory_pool::MemoryReservation;

use super::elements::Elements;
use crate::nd::any::ValueSet;
use crate::nd::broadcast::{CellMap, ElementMask, Grid, Run, gather, positions};
use crate::{Error, Result};

/// A column, placed on the grid.
pub(crate) struct Placed {
    pub elements: Elements,
    pub cell_map: Arc<CellMap>,
    pub _memory: MemoryReservation,
}

/// The outcome of a condition for each element of a cell map.
struct Outcome {
    cell_map: Arc<CellMap>,
    passes: BooleanBuffer,
    absent_passes: bool,
}

impl Outcome {
    fn mask(&self) -> ElementMask<'_> {
        ElementMask {
            cell_map: &self.cell_map,
            passes: &self.passes,
            absent_passes: self.absent_passes,
        }
    }
}

pub(crate) struct Loaded {
    pub grid: Arc<Grid>,
    /// The cells that may match. The outcomes tell which do.
    pub runs: Vec<Run>,
    /// In the order of the formulas' columns; `None` until read.
    columns: Vec<Option<Arc<Placed>>>,
    outcomes: Vec<Outcome>,
    /// The conditions on coarse columns that are still undecided, by position. They are tried on
    /// the cells that the others leave.
    pub postponed: Vec<usize>,
}

impl Loaded {
    /// All cells of `grid`, with none of `columns` columns read.
    pub(crate) fn new(grid: Grid, columns: usize) -> Self {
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
    pub(crate) fn window(&self, runs: Vec<Run>) -> Self {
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

    pub(crate) fn set(&mut self, column: usize, placed: Placed) {
        self.columns[column] = Some(Arc::new(placed));
    }

    fn placed(&self, column: usize) -> &Placed {
        self.columns[column]
            .as_ref()
            .expect("a column is read before it is used")
    }

    /// Keeps the cells in which a variable has one of `values`, or with `or_null` none at all.
    pub(crate) fn keep_values(
        &mut self,
        column: usize,
        values: &ValueSet,
        or_null: bool,
    ) -> Result<()> {
        let placed = self.placed(column);
        let stored = placed.elements.stored();
        let stored = stored.ok_or_else(|| Error::Internal("an index is no variable".into()))?;
        let passes = match or_null {
            true => !&values.complement().mask(stored)?,
            false => values.mask(stored)?,
        };
        self.keep(placed.cell_map.clone(), passes, or_null);
        Ok(())
    }

    /// Keeps the cells whose element `passes`, and drops the datasets that have none.
    pub(crate) fn keep(
        &mut self,
        cell_map: Arc<CellMap>,
        passes: BooleanBuffer,
        absent_passes: bool,
    ) {
        let outcome = Outcome {
            cell_map,
            passes,
            absent_passes,
        };
        let (mask, mut last) = (outcome.mask(), None);
        let (mut any_divided, mut any_gaps) = (false, false);
        self.runs.retain(|run| {
            last = last.filter(|(dataset, _)| *dataset == run.dataset());
            let (_, is_kept) =
                *last.get_or_insert_with(|| (run.dataset(), mask.any(run.dataset())));
            any_divided |= is_kept && mask.cell_map.elements(run.dataset()).len() > 1;
            any_gaps |= is_kept && mask.cell_map.has_gaps(run.dataset());
            is_kept
        });
        if any_gaps || (any_divided && outcome.passes.count_set_bits() < outcome.passes.len()) {
            self.outcomes.push(outcome);
        }
    }

    pub(crate) fn masks(&self) -> Vec<ElementMask<'_>> {
        self.outcomes.iter().map(Outcome::mask).collect()
    }

    pub(super) fn cell_map(&self, column: usize) -> &Arc<CellMap> {
        &self.placed(column).cell_map
    }

    /// The elements of a variable that has been read as codes.
    pub(super) fn dictionary(&self, column: usize) -> Option<&dyn AnyDictionaryArray> {
        match &self.placed(column).elements {
            Elements::WithNan(values) => values.as_any_dictionary_opt(),
            _ => None,
        }
    }

    /// Whether NaN stands for NULL in a column.
    pub(super) fn may_have_nan(&self, column: usize) -> bool {
        matches!(self.placed(column).elements, Elements::WithNan(_))
    }

    /// A column's element in each cell of `runs`.
    pub(super) fn column(&self, column: usize, runs: &[Run]) -> Result<ArrayRef> {
        let segments = self.cell_map(column).segments(&self.grid, runs);
        match self.placed(column).elements.stored() {
            Some(stored) => gather(stored, &segments),
            None => Ok(Arc::new(positions(&segments))),
        }
    }
}
