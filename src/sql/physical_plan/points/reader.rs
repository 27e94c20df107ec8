//! The order in which one partition of a points scan reads and tests its columns.

use std::sync::Arc;

use super::conditions::CellConditions;
use super::hints::{Hint, Hints, Learned, Ranking};
use crate::nd::any::ValueSet;
use crate::sql::physical_plan::formulas::{Expression, Formula, Formulas, Inputs, is_coarse};
use crate::sql::physical_plan::partition_run::PartitionRun;
use crate::table::scan::{Anchor, Chunk, Stored, ViewColumn};
use crate::{Error, Result};

/// The plan for reading one partition of a points scan. Columns are numbered as in `formulas`.
pub(crate) struct PointsReader {
    pub run: Arc<PartitionRun>,
    pub formulas: Arc<Formulas>,
    pub anchor: Anchor,
    /// The columns of each stage: coarse ones that are tested, others with a set, and the rest.
    pub(super) stages: [Vec<usize>; 3],
    /// The values that each of these columns must have.
    pub(super) sets: Vec<(usize, ValueSet)>,
    /// The other conditions: those on coarse columns only, and the rest.
    pub(super) on_coarse: Vec<Formula>,
    pub(super) on_cells: Vec<Formula>,
    /// The variable by which a sort with a limit ranks the cells.
    pub(super) ranked: Option<(ViewColumn, Ranking)>,
    hints: Hints,
}

impl PointsReader {
    /// `formulas` has what is wanted of the matching cells. `filters` and `hints` are over the
    /// columns of the scan.
    pub(super) fn new(
        run: Arc<PartitionRun>,
        mut formulas: Formulas,
        conditions: &CellConditions,
        filters: &[Expression],
        hints: &[Hint],
    ) -> Result<Arc<Self>> {
        let anchor = run.scan.anchor.clone();
        let anchor = anchor.ok_or_else(|| Error::Internal("a points scan has no anchor".into()))?;
        let columns = &run.scan.columns;
        let sets = conditions.sets.iter();
        let sets = sets.map(|(column, set)| (formulas.column(column), set.clone()));
        let sets: Vec<_> = sets.collect();
        let mut tested: Vec<_> = sets.iter().map(|(column, _)| *column).collect();

        let ranked = hints.iter().find_map(|hint| hint.ranked(columns));
        let hints = Hints::new(hints, filters, tested.clone());
        let hinted = hints.columns().into_iter();
        tested.extend(hinted.map(|position| formulas.column(&columns[position])));

        let (mut on_coarse, mut on_cells) = (Vec::new(), Vec::new());
        let tests = conditions.tests.iter().map(|(test, inputs)| (test, inputs));
        for (test, inputs) in tests.chain(filters.iter().map(|test| (test, columns))) {
            let test = formulas.add(test, &Inputs::new(inputs))?;
            let extent = formulas.extent(&[test]);
            if extent.is_coarse {
                on_coarse.push(test);
                tested.extend(extent.columns);
            } else {
                on_cells.push(test);
            }
        }
        let mut stages = [Vec::new(), Vec::new(), Vec::new()];
        for (position, column) in formulas.columns.iter().enumerate() {
            let stage = match tested.contains(&position) {
                true => usize::from(!is_coarse(column)),
                false => 2,
            };
            stages[stage].push(position);
        }
        Ok(Arc::new(Self {
            run,
            formulas: formulas.into(),
            anchor,
            stages,
            sets,
            on_coarse,
            on_cells,
            ranked,
            hints,
        }))
    }

    /// Whether every cell of the datasets that pass the exact filter matches.
    pub(crate) fn takes_whole_datasets(&self) -> bool {
        self.sets.is_empty() && self.on_coarse.is_empty() && self.on_cells.is_empty()
    }

    /// The rows of `chunk`, to be read as a part of this scan.
    pub(super) fn stored<'a>(&'a self, chunk: &'a Chunk) -> Stored<'a> {
        Stored {
            table: &self.run.scan.table,
            chunk,
            counters: &self.run.counters,
        }
    }

    /// What the hints say by now.
    pub(super) fn learned(&self) -> Arc<Learned> {
        self.hints.now(&self.formulas, &self.run.scan.columns)
    }
}
