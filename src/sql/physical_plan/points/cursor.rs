//! Goes through the matching cells of a loaded chunk.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;

use super::reader::PointsReader;
use crate::Result;
use crate::nd::broadcast::{Slabs, select};
use crate::sql::physical_plan::formulas::{Cells, Computed, Formula, Loaded};
use crate::table::predicate::{is_true, narrow_in_turns, true_among};

pub(crate) struct Cursor {
    pub loaded: Loaded,
    pub computed: Computed,
    /// The conditions that the elements have not decided.
    tests: Vec<Formula>,
    slabs: Slabs,
}

impl Cursor {
    pub(crate) fn new(reader: &Arc<PointsReader>, loaded: Loaded) -> Self {
        let postponed = loaded.postponed.iter().map(|it| &reader.on_coarse[*it]);
        Self {
            tests: reader.on_cells.iter().chain(postponed).copied().collect(),
            computed: Computed::new(&reader.formulas),
            slabs: Slabs::new(loaded.runs.clone()),
            loaded,
        }
    }

    /// The next matching cells: at most `max_cells`, and at least one.
    pub(crate) fn next(&mut self, max_cells: usize) -> Result<Option<Cells>> {
        while let Some(runs) = (self.slabs).next(&self.loaded.grid, &self.loaded.masks(), max_cells)
        {
            let mut cells = self.computed.cells(runs);
            if self.tests.is_empty() {
                return Ok(Some(cells));
            }
            let passed = self.passing(&mut cells)?;
            match passed.count_set_bits() {
                0 => {}
                count if count == cells.len => return Ok(Some(cells)),
                _ => return Ok(Some(self.computed.cells(select(&cells.runs, &passed)))),
            }
        }
        Ok(None)
    }

    /// The value of `formula` in each of `cells`.
    pub(crate) fn value(&mut self, cells: &mut Cells, formula: Formula) -> Result<ArrayRef> {
        self.computed.value(&self.loaded, cells, formula)
    }

    /// A condition may fail only on a cell that the others leave.
    fn passing(&mut self, cells: &mut Cells) -> Result<BooleanBuffer> {
        let (mut passed, mut failed) = (BooleanBuffer::new_set(cells.len), Vec::new());
        for &test in &self.tests {
            match self.computed.attempt(&self.loaded, cells, test) {
                Some(values) => passed = &passed & &is_true(values.into(), cells.len)?,
                None => failed.push(self.computed.as_written(&self.loaded, cells, test)?),
            }
        }
        narrow_in_turns(passed, failed, |(test, inputs), left| {
            true_among(test, inputs, left)
        })
    }
}
