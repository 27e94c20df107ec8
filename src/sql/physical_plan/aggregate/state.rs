//! The aggregation that a scan is given, and its running state in one partition.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::physical_expr::PhysicalExpr;

use super::expressions::CellExprs;
use super::groups::Groups;
use super::measure::{AggregateKind, Measure};
use crate::Result;
use crate::nd::batch_of;
use crate::nd::broadcast::Slabs;
use crate::sql::physical_plan::points::{Loaded, PointsReader};
use crate::table::scan::ViewColumn;

/// The cells that are reduced at once. Their columns fit the CPU's second-level cache.
const SLAB_CELLS: usize = 1 << 15;

/// A partition with more groups than this hands them on and starts over.
const MAX_GROUPS: usize = 1 << 22;

/// A `GROUP BY` over the output columns of a scan.
#[derive(Clone, Debug)]
pub(crate) struct Aggregation {
    pub keys: Vec<Arc<dyn PhysicalExpr>>,
    pub measures: Vec<(AggregateKind, Arc<dyn PhysicalExpr>)>,
    /// The keys, then the state of each measure as DataFusion's final phase takes it.
    pub schema: SchemaRef,
}

/// The running aggregation of one partition.
pub(super) struct State {
    groups: Groups,
    measures: Vec<Measure>,
}

impl State {
    pub(super) fn new(aggregation: &Aggregation, outputs: &[ViewColumn]) -> Result<Self> {
        let keys = Schema::new(aggregation.schema.fields()[..aggregation.keys.len()].to_vec());
        let measures = aggregation.measures.iter();
        let measures = measures.map(|(function, expr)| Measure::new(*function, expr, outputs));
        Ok(Self {
            groups: Groups::new(CellExprs::new(&aggregation.keys, outputs)?, keys)?,
            measures: measures.collect::<Result<_>>()?,
        })
    }

    /// Adds the cells of `slabs` until they end, or until `is_full` says so of the groups' bytes.
    /// Returns whether the groups should be handed on before any more are added.
    pub(super) fn update(
        &mut self,
        reader: &PointsReader,
        loaded: &Loaded,
        slabs: &mut Slabs,
        is_full: impl Fn(usize) -> bool,
    ) -> Result<bool> {
        let mut known = self.groups.known_keys(reader, loaded);
        while let Some(runs) = reader.next_cells(loaded, slabs, SLAB_CELLS)? {
            let stretches = self.groups.assign(reader, loaded, known.as_mut(), &runs)?;
            let groups = self.groups.len();
            for measure in &mut self.measures {
                measure.update(reader, loaded, &runs, &stretches, groups)?;
            }
            let measures = self.measures.len() * groups * Measure::BYTES_PER_GROUP;
            if groups > MAX_GROUPS || is_full(self.groups.bytes() + measures) {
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
            columns.extend(measure.finish()?);
        }
        let all = batch_of(schema.clone(), columns, rows)?;
        let starts = (0..rows).step_by(batch_size.max(1));
        Ok(starts
            .map(|start| all.slice(start, batch_size.min(rows - start)))
            .collect())
    }
}
