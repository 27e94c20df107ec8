//! The node itself, which broadcasts loaded columns to batches of cells.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::{Result as DataFusionResult, Statistics};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::cell_conditions::CellConditions;
use super::reader::PointsReader;
use crate::Result;
use crate::nd::broadcast::Slabs;
use crate::sql::physical_plan::leaf_projection::project_leaves;
use crate::sql::physical_plan::partition_run::PartitionRun;
use crate::sql::physical_plan::pushdown::Pushdown;
use crate::sql::physical_plan::scan::Scan;
use crate::table::scan::ScanDescription;

#[derive(Clone, Debug)]
pub(crate) struct PointsExec {
    pub scan: Scan,
    conditions: Arc<CellConditions>,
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
        let conditions = CellConditions::new(columns, element_sets.clone(), on_cells, props)?;
        Ok(Self {
            conditions: Arc::new(conditions),
            scan,
        })
    }

    /// The reader of one partition.
    pub fn reader(&self, run: Arc<PartitionRun>) -> Result<Arc<PointsReader>> {
        PointsReader::new(run, self.conditions.clone())
    }

    /// The same filters on `scan`.
    pub fn with_scan(&self, scan: Scan) -> Arc<dyn ExecutionPlan> {
        let conditions = self.conditions.clone();
        Arc::new(Self { scan, conditions })
    }
}

impl ExecutionPlan for PointsExec {
    fn name(&self) -> &str {
        "NdPointsExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.scan.properties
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
        self.scan
            .run(self, partition, &context, |run| Ok(read(self.reader(run)?)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.scan.metrics())
    }

    fn partition_statistics(&self, partition: Option<usize>) -> DataFusionResult<Arc<Statistics>> {
        Ok(Arc::new(
            self.scan.statistics(self.scan.estimate, partition),
        ))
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
        project_leaves(&self.scan, projection, |scan| self.with_scan(scan))
    }
}

impl DisplayAs for PointsExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        self.scan.explain(self.name(), format, f)
    }
}

/// The cells of one partition, in batches of the session's size.
fn read(reader: Arc<PointsReader>) -> BoxStream<'static, Result<RecordBatch>> {
    let run = &reader.run;
    let schema = run.scan.schema();
    let max_cells = run
        .batch_size
        .min(run.scan.limit.unwrap_or(usize::MAX))
        .max(1);

    let batches = reader.chunks().map_ok(move |loaded| {
        let (reader, schema) = (reader.clone(), schema.clone());
        let mut slabs = Slabs::new(loaded.runs.clone());
        stream::iter(std::iter::from_fn(move || {
            let runs = reader
                .next_cells(&loaded, &mut slabs, max_cells)
                .transpose()?;
            Some(
                runs.and_then(|runs| PointsReader::batch(&loaded, &schema, &reader.outputs, &runs)),
            )
        }))
    });
    batches.try_flatten().boxed()
}
