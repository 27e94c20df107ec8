//! The running state of an aggregation in one partition.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use super::aggregation::Aggregation;
use super::groups::Groups;
use super::measure::Measure;
use crate::Result;
use crate::nd::batch_of;
use crate::sql::physical_plan::formulas::{Formulas, Inputs};
use crate::sql::physical_plan::points::Cursor;
use crate::table::scan::ScanDescription;

/// The cells that are reduced at once. Their columns fit the CPU's second-level cache.
const SLAB_CELLS: usize = 1 << 14;

/// A partition with more groups than this hands them on and starts over.
const MAX_GROUPS: usize = 1 << 22;

pub(super) struct State {
    groups: Groups,
    measures: Vec<Measure>,
}

impl State {
    /// A state without groups, and what it needs of the cells of `scan`, which is the same each time.
    pub(super) fn new(
        aggregation: &Aggregation,
        scan: &ScanDescription,
    ) -> Result<(Self, Formulas)> {
        let (inputs, mut formulas) = (&Inputs::new(&scan.columns), Formulas::default());
        let keys = aggregation.keys.iter().map(|key| formulas.add(key, inputs));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let measure = |call| Measure::new(call, !keys.is_empty(), inputs, &mut formulas);
        let measures = aggregation
            .calls
            .iter()
            .map(measure)
            .collect::<Result<_>>()?;
        let dims = scan
            .anchor
            .as_ref()
            .and_then(|anchor| anchor.dims.as_deref());
        let fields = aggregation.schema.fields();
        let groups = Groups::new(&keys, fields, &formulas, dims.unwrap_or_default())?;
        Ok((Self { groups, measures }, formulas))
    }

    /// Adds the cells of `cursor` until they end, or until `is_full` says so of the groups' bytes.
    /// Returns whether the groups should be handed on before any more are added.
    pub(super) fn update(
        &mut self,
        cursor: &mut Cursor,
        is_full: impl Fn(usize) -> bool,
    ) -> Result<bool> {
        self.groups.start_chunk(cursor)?;
        while let Some(mut cells) = cursor.next(SLAB_CELLS)? {
            let groups = self.groups.assign(cursor, &mut cells)?;
            let (count, mut bytes) = (self.groups.len(), self.groups.bytes());
            for measure in &mut self.measures {
                measure.update(cursor, &mut cells, &groups, count)?;
                bytes += measure.reducer.bytes();
            }
            if count > MAX_GROUPS || is_full(bytes) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn finish(self, schema: &SchemaRef, batch_size: usize) -> Result<Vec<RecordBatch>> {
        let rows = self.groups.len();
        if rows == 0 {
            return Ok(Vec::new());
        }
        let mut columns = self.groups.finish()?;
        for measure in self.measures {
            columns.extend(measure.reducer.finish()?);
        }
        let all = batch_of(schema.clone(), columns, rows)?;
        let starts = (0..rows).step_by(batch_size.max(1));
        Ok(starts
            .map(|start| all.slice(start, batch_size.min(rows - start)))
            .collect())
    }
}
