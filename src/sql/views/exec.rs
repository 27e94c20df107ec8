//! The leaf plan node that executes a scan description.

use std::fmt;
use std::sync::Arc;
use std::task::Poll;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Field, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::stats::Precision;
use datafusion::common::{DataFusionError, Result as DataFusionResult, Statistics};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::coop::make_cooperative;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType};
use datafusion::physical_plan::metrics::{
    BaselineMetrics, Count, ExecutionPlanMetricsSet, MetricBuilder, MetricType, MetricsSet,
};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
};
use futures::StreamExt;
use futures::stream::{self, BoxStream};

use super::filter::ScanFilter;
use super::narrowing::narrowed;
use super::{datasets, points};
use crate::table::scan::{
    Chunk, ChunkSize, RowRange, ScanCounters, ScanDescription, ViewColumn, partition,
};
use crate::table::{Reads, Table};
use crate::{Error, Result};

/// The values that a scan reads at once: enough to make a read cheap, and still in the CPU's cache
/// when they are used.
pub(super) const CHUNK_BYTES: usize = 8 << 20;

/// Divides the fragments that are `wanted` among the session's partitions.
///
/// Every partition is there, even if empty: DataFusion would otherwise put a repartition on top
/// of the scan, which hides from it which leaves the query names.
pub(super) fn partitions(
    table: &Table,
    session: &dyn Session,
    wanted: impl Fn(usize) -> bool,
) -> Vec<Vec<RowRange>> {
    let fragments = table.fragments().iter().enumerate();
    let fragments: Vec<_> = fragments.filter(|(index, _)| wanted(*index)).collect();
    let min_bytes = session.config_options().optimizer.repartition_file_min_size;
    partition(
        &fragments,
        session.config().target_partitions(),
        min_bytes as u64,
    )
}

/// A batch that keeps its rows even without columns.
pub(super) fn batch(schema: SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(
        schema, columns, &options,
    )?)
}

pub(super) fn leaf_properties(schema: SchemaRef, partitions: usize) -> Arc<PlanProperties> {
    let properties = PlanProperties::new(
        EquivalenceProperties::new(schema),
        Partitioning::UnknownPartitioning(partitions),
        EmissionType::Incremental,
        Boundedness::Bounded,
    );
    Arc::new(properties.with_scheduling_type(SchedulingType::Cooperative))
}

#[derive(Clone, Debug)]
pub(super) struct ScanExec {
    pub scan: Arc<ScanDescription>,
    filter: Arc<ScanFilter>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl ScanExec {
    pub(super) fn new(scan: ScanDescription, props: &ExecutionProps) -> Result<Self> {
        for column in scan.columns.iter().chain(&scan.filter_columns) {
            column.check_types(&scan.table)?;
        }
        let filter = Arc::new(ScanFilter::new(&scan, props)?);
        Ok(Self::with_filter(scan, filter))
    }

    fn with_filter(scan: ScanDescription, filter: Arc<ScanFilter>) -> Self {
        Self {
            properties: leaf_properties(scan.schema(), scan.partitions.len()),
            scan: Arc::new(scan),
            filter,
            metrics: ExecutionPlanMetricsSet::new(),
        }
    }

    /// The same rows with other columns.
    pub(super) fn with_columns(&self, columns: Vec<ViewColumn>) -> Self {
        let scan = ScanDescription {
            columns,
            ..self.scan.as_ref().clone()
        };
        Self::with_filter(scan, self.filter.clone())
    }

    /// Runs one partition: `read` makes its batches, and this counts and limits them.
    pub(super) fn run(
        &self,
        partition: usize,
        context: &TaskContext,
        schema: SchemaRef,
        read: impl FnOnce(Arc<PartitionRun>) -> Result<BoxStream<'static, Result<RecordBatch>>>,
    ) -> DataFusionResult<SendableRecordBatchStream> {
        let ranges = self.scan.partitions.get(partition).cloned();
        let ranges = ranges.ok_or_else(|| Error::Internal(format!("no partition {partition}")))?;
        let counter = |name| {
            let builder = MetricBuilder::new(&self.metrics).with_type(MetricType::Summary);
            builder.counter(name, partition)
        };
        let consumer = MemoryConsumer::new(format!("{}[{partition}]", self.name()));
        let counters = ScanCounters {
            pruned: counter("datasets_pruned"),
            reads: Reads::for_query(),
        };
        let reads = counters.reads.clone();
        let (bytes, fallbacks) = (counter("bytes_read"), counter("decoder_fallbacks"));
        let mut batches = read(Arc::new(PartitionRun {
            scan: self.scan.clone(),
            filter: self.filter.clone(),
            ranges,
            batch_size: context.session_config().batch_size(),
            counters,
            matched: counter("datasets_matched"),
            memory: consumer.register(context.memory_pool()),
        }))?;

        let baseline = BaselineMetrics::new(&self.metrics, partition);
        let mut left = self.scan.limit.unwrap_or(usize::MAX);
        let output = stream::poll_fn(move |context| {
            let _timer = baseline.elapsed_compute().timer();
            let next = match left {
                0 => Poll::Ready(None),
                _ => batches.poll_next_unpin(context),
            };
            let next = next.map_err(DataFusionError::from).map_ok(|batch| {
                let rows = batch.num_rows().min(left);
                left -= rows;
                if rows < batch.num_rows() {
                    batch.slice(0, rows)
                } else {
                    batch
                }
            });
            for (metric, total) in [(&bytes, reads.bytes()), (&fallbacks, reads.fallbacks())] {
                metric.add((total as usize).saturating_sub(metric.value()));
            }
            baseline.record_poll(next)
        });
        Ok(make_cooperative(Box::pin(RecordBatchStreamAdapter::new(
            schema, output,
        ))))
    }
}

/// What the tasks of one partition share.
pub(super) struct PartitionRun {
    pub scan: Arc<ScanDescription>,
    pub filter: Arc<ScanFilter>,
    ranges: Vec<RowRange>,
    pub batch_size: usize,
    pub counters: ScanCounters,
    /// Datasets whose output columns were read.
    pub matched: Count,
    memory: MemoryReservation,
}

impl PartitionRun {
    /// The datasets that pass the stats and exact filters, in chunks sized for `leaves`.
    pub(super) fn candidates(
        &self,
        leaves: SchemaRef,
        rows: usize,
        limit: Option<usize>,
    ) -> BoxStream<'static, Result<Chunk>> {
        let size = ChunkSize {
            rows,
            bytes: CHUNK_BYTES,
        };
        let (table, ranges) = (&self.scan.table, self.ranges.clone());
        self.filter
            .selection
            .candidates(table, ranges, leaves, size, limit, &self.counters)
    }

    /// Takes `bytes` from the host's memory pool until the reservation is dropped.
    pub(super) fn reserve(&self, bytes: usize) -> Result<MemoryReservation> {
        let reservation = self.memory.new_empty();
        reservation.try_grow(bytes)?;
        Ok(reservation)
    }
}

impl ExecutionPlan for ScanExec {
    fn name(&self) -> &str {
        if self.scan.anchor.is_some() {
            "NdPointsExec"
        } else {
            "NdDatasetsExec"
        }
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
        self.run(partition, &context, self.schema(), |run| {
            match run.scan.anchor {
                Some(_) => points::read(run),
                None => Ok(datasets::read(run)),
            }
        })
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn partition_statistics(&self, partition: Option<usize>) -> DataFusionResult<Arc<Statistics>> {
        let (scan, mut statistics) = (&self.scan, Statistics::new_unknown(&self.schema()));
        if scan.anchor.is_none() && partition.is_none() {
            let rows = scan.table.count_rows() as usize;
            statistics.num_rows = match (scan.filters.is_empty(), scan.limit) {
                (true, None) => Precision::Exact(rows),
                (_, limit) => Precision::Inexact(rows.min(limit.unwrap_or(rows))),
            };
        }
        Ok(Arc::new(statistics))
    }

    fn fetch(&self) -> Option<usize> {
        self.scan.limit
    }

    fn with_fetch(&self, limit: Option<usize>) -> Option<Arc<dyn ExecutionPlan>> {
        let scan = ScanDescription {
            limit,
            ..self.scan.as_ref().clone()
        };
        Some(Arc::new(Self::with_filter(scan, self.filter.clone())))
    }

    fn try_swapping_with_projection(
        &self,
        projection: &ProjectionExec,
    ) -> DataFusionResult<Option<Arc<dyn ExecutionPlan>>> {
        let Some(scan) = narrowed(self, projection.expr().iter().map(|entry| &entry.expr)) else {
            return Ok(None);
        };
        let projection = ProjectionExec::try_new(projection.expr().to_vec(), Arc::new(scan))?;
        Ok(Some(Arc::new(projection)))
    }
}

impl DisplayAs for ScanExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        if format == DisplayFormatType::TreeRender {
            // This format takes one `key=value` a line.
            let mut details = self.to_string();
            for key in [
                "version",
                "anchor",
                "read",
                "lance_filter",
                "stats_filter",
                "value_filter",
                "limit",
            ] {
                details = details.replacen(&format!(", {key}="), &format!("\n{key}="), 1);
            }
            return f.write_str(&details);
        }
        write!(f, "{}: {self}", self.name())
    }
}

impl fmt::Display for ScanExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scan = &self.scan;
        write!(
            f,
            "uri={}, version={}",
            scan.table.location(),
            scan.table.version()
        )?;
        if let Some(anchor) = &scan.anchor {
            write!(f, ", anchor={}", anchor.variable)?;
        }
        let stored = scan.table.schema();
        let mut read = Vec::new();
        for column in &scan.columns {
            let whole = stored.fields().find(column.field.name());
            let whole = whole
                .map(|(_, field)| field.as_ref())
                .filter(|_| column.is_stored());
            leaf_names(&column.field, whole, column.field.name().clone(), &mut read);
        }
        write!(f, ", read=[{}]{}", read.join(", "), self.filter)?;
        scan.limit
            .map_or(Ok(()), |limit| write!(f, ", limit={limit}"))
    }
}

/// Adds `name` if `field` is all of `whole`, and else the names of the parts that it has.
fn leaf_names(field: &Field, whole: Option<&Field>, name: String, names: &mut Vec<String>) {
    match (field.data_type(), whole.map(Field::data_type)) {
        (DataType::Struct(children), Some(DataType::Struct(all))) if children != all => {
            for child in children {
                let whole = all.find(child.name()).map(|(_, field)| field.as_ref());
                leaf_names(child, whole, format!("{name}.{}", child.name()), names);
            }
        }
        _ => names.push(name),
    }
}
