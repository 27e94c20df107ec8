//! The plan node of the datasets view: one row per dataset.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use datafusion::common::stats::Precision;
use datafusion::common::{Result as DataFusionResult, Statistics};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};

use super::leaf_projection::project_leaves;
use super::partition_run::PartitionRun;
use super::scan::Scan;
use crate::Result;
use crate::nd::batch_of;
use crate::table::scan::{READ_AHEAD, ScanDescription, ViewColumn};

#[derive(Debug)]
pub(crate) struct DatasetsExec {
    pub scan: Scan,
}

impl DatasetsExec {
    pub fn new(description: ScanDescription, props: &ExecutionProps) -> Result<Self> {
        Ok(Self {
            scan: Scan::new(description, props)?,
        })
    }
}

impl ExecutionPlan for DatasetsExec {
    fn name(&self) -> &str {
        "NdDatasetsExec"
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
            .run(self, partition, &context, |run| Ok(read(run)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.scan.metrics())
    }

    fn partition_statistics(&self, partition: Option<usize>) -> DataFusionResult<Arc<Statistics>> {
        let scan = &self.scan.description;
        let all = scan.table.count_rows() as usize;
        let mut statistics = (self.scan).statistics(self.scan.estimate.or(Some(all)), partition);
        if partition.is_none() && scan.filters.is_empty() && scan.limit.is_none() {
            statistics.num_rows = Precision::Exact(all);
        }
        Ok(Arc::new(statistics))
    }

    fn fetch(&self) -> Option<usize> {
        self.scan.description.limit
    }

    fn with_fetch(&self, limit: Option<usize>) -> Option<Arc<dyn ExecutionPlan>> {
        Some(Arc::new(Self {
            scan: self.scan.with_limit(limit),
        }))
    }

    fn try_swapping_with_projection(
        &self,
        projection: &ProjectionExec,
    ) -> DataFusionResult<Option<Arc<dyn ExecutionPlan>>> {
        project_leaves(&self.scan, projection, |scan| Arc::new(Self { scan }))
    }
}

impl DisplayAs for DatasetsExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        self.scan.explain(self.name(), format, f)
    }
}

/// The datasets of one partition.
fn read(run: Arc<PartitionRun>) -> BoxStream<'static, Result<RecordBatch>> {
    let stored = run.scan.columns.iter().filter_map(ViewColumn::stored_field);
    let stored = Arc::new(Schema::new(stored.collect::<Vec<_>>()));
    let schema = run.scan.schema();
    let chunks = run.candidates(
        run.ranges.clone(),
        stored.clone(),
        run.batch_size,
        run.scan.limit,
    );
    let reads = chunks.map_ok(move |chunk| {
        let (run, stored) = (run.clone(), stored.clone());
        run.scan.table.runtime().run(async move {
            let (table, counters) = (&run.scan.table, &run.counters);
            let chunk = run
                .pushdown
                .selection
                .confirm(table, chunk, counters)
                .await?;
            let batch = chunk.read(table, &stored, counters).await?;
            run.matched.add(batch.num_rows());
            let reservation = run.reserve(batch.get_array_memory_size())?;
            Ok((batch, reservation))
        })
    });
    let renamed = reads.try_buffered(READ_AHEAD).map(move |read| {
        let (batch, _reservation) = read?;
        batch_of(schema.clone(), batch.columns().to_vec(), batch.num_rows())
    });
    renamed.boxed()
}
