//! The node itself, which broadcasts loaded columns to batches of cells.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::{Result as DataFusionResult, Statistics};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::conditions::CellConditions;
use super::cursor::Cursor;
use super::hints::Hint;
use super::reader::PointsReader;
use crate::Result;
use crate::nd::batch_of;
use crate::sql::physical_plan::formulas::{Expression, Formulas, Inputs, has_own_shape, inlined};
use crate::sql::physical_plan::leaf_projection::project_leaves;
use crate::sql::physical_plan::partition_run::PartitionRun;
use crate::sql::physical_plan::pushdown::Pushdown;
use crate::sql::physical_plan::scan::{Scan, explain_list, leaf_properties};
use crate::table::scan::ScanDescription;

#[derive(Clone, Debug)]
pub(crate) struct PointsExec {
    pub scan: Scan,
    conditions: Arc<CellConditions>,
    /// More conditions, which were filters above the scan. They are over the scan's columns, as are
    /// the projection and the hints.
    pub filters: Vec<Expression>,
    pub projection: Option<Projection>,
    pub hints: Vec<Hint>,
}

/// What a scan gives in place of its columns.
#[derive(Clone, Debug)]
pub(crate) struct Projection {
    pub exprs: Vec<Expression>,
    properties: Arc<PlanProperties>,
}

impl PointsExec {
    pub fn new(description: ScanDescription, props: &ExecutionProps) -> Result<Self> {
        let scan = Scan::new(description, props)?;
        let Pushdown {
            element_sets,
            on_cells,
            ..
        } = scan.pushdown.as_ref();
        let columns = &scan.description.filter_columns;
        let conditions = CellConditions::new(columns, element_sets, on_cells, props)?;
        Ok(Self {
            conditions: Arc::new(conditions),
            scan,
            filters: Vec::new(),
            projection: None,
            hints: Vec::new(),
        })
    }

    /// The reader of one partition, for a consumer that wants `formulas` of its cells.
    pub fn reader(&self, run: Arc<PartitionRun>, formulas: Formulas) -> Result<Arc<PointsReader>> {
        PointsReader::new(run, formulas, &self.conditions, &self.filters, &self.hints)
    }

    /// The same node on `scan`.
    pub fn with_scan(&self, scan: Scan) -> Arc<dyn ExecutionPlan> {
        Arc::new(Self {
            scan,
            ..self.clone()
        })
    }

    /// The same rows with the columns `exprs`, which are over those of the scan.
    pub fn with_projection(self, exprs: Vec<Expression>, schema: SchemaRef) -> Self {
        let properties = leaf_properties(schema, self.scan.description.partitions.len());
        Self {
            projection: Some(Projection { exprs, properties }),
            ..self
        }
    }

    /// An expression over the output as one over the scan's columns, if a scan can compute it.
    pub fn on_columns(&self, expr: &Expression) -> Option<Expression> {
        inlined(expr, self.projection.as_ref().map(|it| &it.exprs[..]))
    }

    /// Whether the node does its filters and its projection with less work than DataFusion would.
    pub fn saves_work(&self) -> bool {
        let mut exprs = self.projection.iter().flat_map(|it| &it.exprs);
        !self.filters.is_empty()
            || exprs.any(|it| has_own_shape(it, &self.scan.description.columns))
    }

    /// The cells of one partition, in batches of the session's size.
    fn read(&self, run: Arc<PartitionRun>) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let (columns, mut formulas) = (&run.scan.columns, Formulas::default());
        let as_they_are = columns.iter().enumerate();
        let as_they_are =
            as_they_are.map(|(at, it)| Arc::new(Column::new(it.field.name(), at)) as _);
        let exprs =
            (self.projection.as_ref()).map_or_else(|| as_they_are.collect(), |it| it.exprs.clone());
        let inputs = Inputs::new(columns);
        let outputs = exprs.iter().map(|expr| formulas.add(expr, &inputs));
        let outputs: Arc<[_]> = outputs.collect::<Result<_>>()?;
        let max_cells = run.batch_size.min(run.scan.limit.unwrap_or(usize::MAX));
        let (reader, schema) = (self.reader(run, formulas)?, self.schema());

        let batches = reader
            .chunks(reader.run.ranges.clone())
            .map_ok(move |loaded| {
                let (outputs, schema) = (outputs.clone(), schema.clone());
                let mut cursor = Cursor::new(&reader, loaded);
                stream::iter(std::iter::from_fn(move || {
                    let cells = cursor.next(max_cells.max(1)).transpose()?;
                    Some(cells.and_then(|mut cells| {
                        let columns = outputs.iter().map(|it| cursor.value(&mut cells, *it));
                        batch_of(schema.clone(), columns.collect::<Result<_>>()?, cells.len)
                    }))
                }))
            });
        Ok(batches.try_flatten().boxed())
    }
}

impl ExecutionPlan for PointsExec {
    fn name(&self) -> &str {
        "NdPointsExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        let projected = self.projection.as_ref().map(|it| &it.properties);
        projected.unwrap_or(&self.scan.properties)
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

    /// The operator that a hint came from starts over with another filter.
    fn reset_state(self: Arc<Self>) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        let mut reset = Arc::unwrap_or_clone(self);
        reset.hints.clear();
        Ok(Arc::new(reset))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> DataFusionResult<SendableRecordBatchStream> {
        self.scan
            .run(self, partition, &context, |run| self.read(run))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.scan.metrics())
    }

    fn partition_statistics(&self, partition: Option<usize>) -> DataFusionResult<Arc<Statistics>> {
        let rows = self.scan.statistics(self.scan.estimate, partition).num_rows;
        Ok(Statistics::new_unknown(&self.schema())
            .with_num_rows(rows)
            .into())
    }

    fn fetch(&self) -> Option<usize> {
        self.scan.description.limit
    }

    fn with_fetch(&self, limit: Option<usize>) -> Option<Arc<dyn ExecutionPlan>> {
        Some(self.with_scan(self.scan.with_limit(limit)))
    }

    fn try_swapping_with_projection(
        &self,
        projection: &ProjectionExec,
    ) -> DataFusionResult<Option<Arc<dyn ExecutionPlan>>> {
        if self.projection.is_some() || !self.filters.is_empty() || !self.hints.is_empty() {
            return Ok(None);
        }
        project_leaves(&self.scan, projection, |scan| self.with_scan(scan))
    }
}

impl DisplayAs for PointsExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        self.scan.explain(self.name(), format, f)?;
        let computed = self.projection.iter().flat_map(|it| &it.exprs);
        let hints = self.hints.iter().flat_map(|hint| hint.inputs.values());
        for (label, exprs) in [
            ("cell_filter", self.filters.iter().collect::<Vec<_>>()),
            ("dynamic_filter", hints.collect()),
            (
                "computed",
                computed.filter(|it| !it.is::<Column>()).collect(),
            ),
        ] {
            if !exprs.is_empty() {
                explain_list(label, exprs, format, f)?;
            }
        }
        Ok(())
    }
}
