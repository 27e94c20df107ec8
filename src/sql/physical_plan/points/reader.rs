//! The order in which one partition of a points scan reads and tests its columns.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::SchemaRef;

use super::cell_conditions::{CellConditions, ElementCondition, is_coarse};
use super::loaded::Loaded;
use crate::nd::batch_of;
use crate::nd::broadcast::{Run, Slabs, cell_count, select};
use crate::sql::physical_plan::partition_run::PartitionRun;
use crate::table::predicate::narrow_in_turns;
use crate::table::scan::{Anchor, ViewColumn};
use crate::{Error, Result};

/// The plan for reading one partition of a points scan.
pub(crate) struct PointsReader {
    pub run: Arc<PartitionRun>,
    pub(super) anchor: Anchor,
    pub(super) conditions: Arc<CellConditions>,
    /// Every column to read, in the order of reading.
    pub(super) columns: Vec<ViewColumn>,
    /// The columns of each stage: of coarse conditions, of other conditions, and the rest.
    pub(super) stages: [Range<usize>; 3],
    /// The column of each condition on elements.
    pub(super) tested: Vec<usize>,
    /// The columns of the condition on cells.
    cell_inputs: Vec<usize>,
    /// The columns of the scan's output.
    pub outputs: Vec<usize>,
}

impl PointsReader {
    pub(crate) fn new(
        run: Arc<PartitionRun>,
        conditions: Arc<CellConditions>,
    ) -> Result<Arc<Self>> {
        let anchor = run.scan.anchor.clone();
        let anchor = anchor.ok_or_else(|| Error::Internal("a points scan has no anchor".into()))?;

        let tested = || conditions.on_elements.iter().map(|(column, _)| column);
        let mut columns = Vec::new();
        add(&mut columns, tested().filter(|column| is_coarse(column)));
        let coarse_end = columns.len();
        let tested = add(&mut columns, tested());
        let tested_end = columns.len();
        let cell_inputs = add(
            &mut columns,
            conditions.on_cells.iter().flat_map(|(inputs, _)| inputs),
        );
        let outputs = add(&mut columns, run.scan.columns.iter());
        Ok(Arc::new(Self {
            stages: [
                0..coarse_end,
                coarse_end..tested_end,
                tested_end..columns.len(),
            ],
            run,
            anchor,
            conditions,
            columns,
            tested,
            cell_inputs,
            outputs,
        }))
    }

    /// The next matching cells of `loaded`: at most `max_cells`, and at least one.
    pub(crate) fn next_cells(
        &self,
        loaded: &Loaded,
        slabs: &mut Slabs,
        max_cells: usize,
    ) -> Result<Option<Vec<Run>>> {
        let masks = loaded.masks();
        while let Some(runs) = slabs.next(&loaded.grid, &masks, max_cells) {
            let runs = self.test_cells(loaded, runs)?;
            if !runs.is_empty() {
                return Ok(Some(runs));
            }
        }
        Ok(None)
    }

    /// The cells of `runs` that pass the conditions which their elements have not decided.
    fn test_cells(&self, loaded: &Loaded, runs: Vec<Run>) -> Result<Vec<Run>> {
        let mut tests = Vec::new();
        if let Some((_, condition)) = &self.conditions.on_cells {
            tests.push((
                condition,
                Self::batch(loaded, &condition.schema, &self.cell_inputs, &runs)?,
            ));
        }
        for &position in &loaded.postponed {
            if let (_, ElementCondition::Expression(condition)) =
                &self.conditions.on_elements[position]
            {
                let column = [self.tested[position]];
                tests.push((
                    condition,
                    Self::batch(loaded, &condition.schema, &column, &runs)?,
                ));
            }
        }
        if tests.is_empty() {
            return Ok(runs);
        }
        let all = BooleanBuffer::new_set(cell_count(&runs));
        let passed = narrow_in_turns(all, tests, |(test, inputs), left| test.among(inputs, left));
        Ok(select(&runs, &passed?))
    }

    /// Broadcasts `columns`, which `schema` describes, to the cells of `runs`.
    pub(crate) fn batch(
        loaded: &Loaded,
        schema: &SchemaRef,
        columns: &[usize],
        runs: &[Run],
    ) -> Result<RecordBatch> {
        let columns = columns.iter().map(|column| loaded.column(*column, runs));
        batch_of(
            schema.clone(),
            columns.collect::<Result<_>>()?,
            cell_count(runs),
        )
    }
}

/// The positions of `wanted` in `columns`, which gains those that it lacks.
fn add<'a>(
    columns: &mut Vec<ViewColumn>,
    wanted: impl Iterator<Item = &'a ViewColumn>,
) -> Vec<usize> {
    let position = |column: &ViewColumn| {
        columns
            .iter()
            .position(|known| known == column)
            .unwrap_or_else(|| {
                columns.push(column.clone());
                columns.len() - 1
            })
    };
    wanted.map(position).collect()
}
