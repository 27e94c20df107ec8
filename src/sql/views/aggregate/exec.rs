//! The plan node that scans points and emits the partial states of an aggregation.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::Result as DataFusionResult;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::utils::{collect_columns, reassign_expr_columns};
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::{StreamExt, TryStreamExt, stream};

use super::Function;
use super::groups::Groups;
use super::measure::Measure;
use super::rounding::with_fast_rounding;
use crate::Result;
use crate::nd::broadcast::{Run, Slabs};
use crate::sql::views::exec::{ScanExec, batch, leaf_properties};
use crate::sql::views::points::{Loaded, PointsReader};
use crate::table::scan::ViewColumn;

/// The cells that are reduced at once. Their columns fit the CPU's second-level cache.
const SLAB_CELLS: usize = 1 << 15;

/// A partition with more groups than this hands them on and starts over.
const MAX_GROUPS: usize = 1 << 22;

/// A `GROUP BY` over the output columns of a scan.
#[derive(Clone, Debug)]
pub(in crate::sql::views) struct Aggregation {
    pub keys: Vec<Arc<dyn PhysicalExpr>>,
    pub measures: Vec<(Function, Arc<dyn PhysicalExpr>)>,
    /// The keys, then the state of each measure as DataFusion's final phase takes it.
    pub schema: SchemaRef,
}

/// Expressions over some output columns of a scan.
pub(super) struct Projection {
    columns: Vec<usize>,
    schema: SchemaRef,
    exprs: Vec<Arc<dyn PhysicalExpr>>,
}

impl Projection {
    pub(super) fn new(exprs: &[Arc<dyn PhysicalExpr>], outputs: &[ViewColumn]) -> Result<Self> {
        let named = exprs.iter().flat_map(collect_columns);
        let mut columns: Vec<usize> = named.map(|column| column.index()).collect();
        columns.sort_unstable();
        columns.dedup();
        let schema = ViewColumn::schema(columns.iter().map(|column| &outputs[*column]));
        let exprs = exprs
            .iter()
            .map(|expr| with_fast_rounding(reassign_expr_columns(expr.clone(), &schema)?, &schema));
        let exprs = exprs.collect::<DataFusionResult<_>>()?;
        Ok(Self {
            columns,
            schema,
            exprs,
        })
    }

    /// The columns that the expressions read, as `reader` numbers them.
    pub(super) fn inputs(&self, reader: &PointsReader) -> Vec<usize> {
        self.columns
            .iter()
            .map(|column| reader.outputs[*column])
            .collect()
    }

    pub(super) fn evaluate(
        &self,
        reader: &PointsReader,
        loaded: &Loaded,
        runs: &[Run],
    ) -> Result<Vec<ArrayRef>> {
        let inputs = PointsReader::batch(loaded, &self.schema, &self.inputs(reader), runs)?;
        let values = self
            .exprs
            .iter()
            .map(|expr| expr.evaluate(&inputs)?.into_array(inputs.num_rows()));
        Ok(values.collect::<DataFusionResult<_>>()?)
    }
}

/// The running aggregation of one partition.
struct State {
    groups: Groups,
    measures: Vec<Measure>,
}

impl State {
    fn new(aggregation: &Aggregation, outputs: &[ViewColumn]) -> Result<Self> {
        let keys = Schema::new(aggregation.schema.fields()[..aggregation.keys.len()].to_vec());
        let measures = aggregation.measures.iter();
        let measures = measures.map(|(function, expr)| Measure::new(*function, expr, outputs));
        Ok(Self {
            groups: Groups::new(Projection::new(&aggregation.keys, outputs)?, keys)?,
            measures: measures.collect::<Result<_>>()?,
        })
    }

    fn update(&mut self, reader: &PointsReader, loaded: &Loaded) -> Result<()> {
        let mut slabs = Slabs::new(loaded.runs.clone());
        let mut shared = self.groups.shared_keys(reader, loaded);
        while let Some(runs) = reader.next_cells(loaded, &mut slabs, SLAB_CELLS)? {
            let stretches = self.groups.assign(reader, loaded, shared.as_mut(), &runs)?;
            for measure in &mut self.measures {
                measure.update(reader, loaded, &runs, &stretches, self.groups.len())?;
            }
        }
        Ok(())
    }

    /// Whether the groups should be handed on. Else `memory` has grown to hold them.
    fn is_full(&self, memory: &MemoryReservation) -> bool {
        let measures = self.measures.len() * self.groups.len() * Measure::BYTES_PER_GROUP;
        self.groups.len() > MAX_GROUPS || memory.try_resize(self.groups.bytes() + measures).is_err()
    }

    fn finish(self, schema: &SchemaRef, batch_size: usize) -> Result<Vec<RecordBatch>> {
        let rows = self.groups.len();
        if rows == 0 {
            return Ok(Vec::new());
        }
        let mut columns = self.groups.finish()?;
        for measure in self.measures {
            columns.extend(measure.finish()?);
        }
        let all = batch(schema.clone(), columns, rows)?;
        let starts = (0..rows).step_by(batch_size.max(1));
        Ok(starts
            .map(|start| all.slice(start, batch_size.min(rows - start)))
            .collect())
    }
}

#[derive(Debug)]
pub(in crate::sql::views) struct AggregateScanExec {
    pub scan: ScanExec,
    pub aggregation: Arc<Aggregation>,
    properties: Arc<PlanProperties>,
}

impl AggregateScanExec {
    /// Fails if a key or a measure has a type that is not supported here.
    pub(in crate::sql::views) fn new(scan: ScanExec, aggregation: Aggregation) -> Result<Self> {
        State::new(&aggregation, &scan.scan.columns)?;
        Ok(Self {
            properties: leaf_properties(aggregation.schema.clone(), scan.scan.partitions.len()),
            aggregation: Arc::new(aggregation),
            scan,
        })
    }
}

impl ExecutionPlan for AggregateScanExec {
    fn name(&self) -> &str {
        self.scan.name()
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn ExecutionPlan>>,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> DataFusionResult<SendableRecordBatchStream> {
        let aggregation = self.aggregation.clone();
        self.scan
            .run(partition, &context, self.schema(), move |run| {
                let (reader, memory) = (PointsReader::new(run.clone())?, run.reserve(0)?);
                let mut state = State::new(&aggregation, &run.scan.columns)?;
                let chunks = reader.chunks().map_ok(Some).chain(stream::iter([Ok(None)]));
                let batches = chunks.map(move |loaded| -> Result<_> {
                    if let Some(loaded) = loaded? {
                        state.update(&reader, &loaded)?;
                        if !state.is_full(&memory) {
                            return Ok(Vec::new());
                        }
                    }
                    let full =
                        std::mem::replace(&mut state, State::new(&aggregation, &run.scan.columns)?);
                    full.finish(&aggregation.schema, run.batch_size)
                });
                Ok(batches
                    .map_ok(|batches| stream::iter(batches).map(Ok))
                    .try_flatten()
                    .boxed())
            })
    }

    fn metrics(&self) -> Option<MetricsSet> {
        self.scan.metrics()
    }
}

impl DisplayAs for AggregateScanExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let keys: Vec<_> = self
            .aggregation
            .keys
            .iter()
            .map(ToString::to_string)
            .collect();
        let measures = self.aggregation.measures.iter();
        let measures: Vec<_> = measures
            .map(|(function, expr)| format!("{}({expr})", function.name()))
            .collect();
        let separator = if format == DisplayFormatType::TreeRender {
            "\n"
        } else {
            ", "
        };
        self.scan.fmt_as(format, f)?;
        write!(f, "{separator}group_by=[{}]", keys.join(", "))?;
        write!(f, "{separator}partial_aggregates=[{}]", measures.join(", "))
    }
}
