//! What the plan nodes of both views share: a scan description, its metrics and its `EXPLAIN` line.

use std::fmt;
use std::sync::Arc;
use std::task::Poll;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::stats::Precision;
use datafusion::common::{DataFusionError, Result as DataFusionResult, Statistics};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::coop::make_cooperative;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType};
use datafusion::physical_plan::metrics::{
    BaselineMetrics, ExecutionPlanMetricsSet, MetricBuilder, MetricType, MetricsSet,
};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties};
use futures::StreamExt;
use futures::stream::{self, BoxStream};

use super::partition_run::PartitionRun;
use super::pushdown::Pushdown;
use crate::sql::corrections::{SpillPool, without_slices};
use crate::table::Table;
use crate::table::reader::Reads;
use crate::table::scan::{RowRange, ScanCounters, ScanDescription, ViewColumn, partition};
use crate::{Error, Result};

/// A byte of a table may well stand for so many to work on, which decides how far a scan is split.
const COMPRESSION: u64 = 16;

/// Divides the fragments that are `wanted` among the session's partitions.
///
/// Every partition is there, even if empty: DataFusion would otherwise put a repartition on top
/// of the scan, which hides from it which leaves the query names.
pub(crate) fn partitions(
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
        min_bytes as u64 / COMPRESSION,
    )
}

pub(crate) fn leaf_properties(schema: SchemaRef, partitions: usize) -> Arc<PlanProperties> {
    let properties = PlanProperties::new(
        EquivalenceProperties::new(schema),
        Partitioning::UnknownPartitioning(partitions),
        EmissionType::Incremental,
        Boundedness::Bounded,
    );
    Arc::new(properties.with_scheduling_type(SchedulingType::Cooperative))
}

/// Adds a list to what `EXPLAIN` shows for a scan.
pub(crate) fn explain_list(
    label: &str,
    items: impl IntoIterator<Item = impl fmt::Display>,
    format: DisplayFormatType,
    f: &mut fmt::Formatter,
) -> fmt::Result {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    let separator = match format {
        DisplayFormatType::TreeRender => "\n",
        _ => ", ",
    };
    write!(f, "{separator}{label}=[{}]", items.join(", "))
}

/// A scan description that is ready to run.
#[derive(Clone, Debug)]
pub(crate) struct Scan {
    pub description: Arc<ScanDescription>,
    pub(crate) pushdown: Arc<Pushdown>,
    pub(crate) properties: Arc<PlanProperties>,
    /// About how many rows there are before the limit. Only a scan below a join is told.
    pub(crate) estimate: Option<usize>,
    metrics: ExecutionPlanMetricsSet,
}

impl Scan {
    pub(crate) fn new(scan: ScanDescription, props: &ExecutionProps) -> Result<Self> {
        for column in scan.columns.iter().chain(&scan.filter_columns) {
            column.check_types(&scan.table)?;
        }
        let pushdown = Arc::new(Pushdown::new(&scan, props)?);
        Ok(Self::with_pushdown(scan, pushdown, None))
    }

    fn with_pushdown(
        scan: ScanDescription,
        pushdown: Arc<Pushdown>,
        estimate: Option<usize>,
    ) -> Self {
        Self {
            properties: leaf_properties(scan.schema(), scan.partitions.len()),
            description: Arc::new(scan),
            pushdown,
            estimate,
            metrics: ExecutionPlanMetricsSet::new(),
        }
    }

    /// The same rows with other columns.
    pub(crate) fn with_columns(&self, columns: Vec<ViewColumn>) -> Self {
        let scan = ScanDescription {
            columns,
            ..self.description.as_ref().clone()
        };
        Self::with_pushdown(scan, self.pushdown.clone(), self.estimate)
    }

    /// The same scan with another limit.
    pub(crate) fn with_limit(&self, limit: Option<usize>) -> Self {
        let scan = ScanDescription {
            limit,
            ..self.description.as_ref().clone()
        };
        Self::with_pushdown(scan, self.pushdown.clone(), self.estimate)
    }

    /// What DataFusion is told of a scan with about this many `rows` before its limit.
    pub(crate) fn statistics(&self, rows: Option<usize>, partition: Option<usize>) -> Statistics {
        let scan = &self.description;
        let rows = rows.filter(|_| partition.is_none());
        let rows = rows.map(|rows| rows.min(scan.limit.unwrap_or(rows)));
        Statistics::new_unknown(self.properties.eq_properties.schema())
            .with_num_rows(rows.map_or(Precision::Absent, Precision::Inexact))
    }

    pub(crate) fn metrics(&self) -> MetricsSet {
        self.metrics.clone_inner()
    }

    /// Writes what `EXPLAIN` shows for the node `name`.
    pub(crate) fn explain(
        &self,
        name: &str,
        format: DisplayFormatType,
        f: &mut fmt::Formatter,
    ) -> fmt::Result {
        if format != DisplayFormatType::TreeRender {
            return write!(f, "{name}: {self}");
        }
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
        f.write_str(&details)
    }

    /// Runs one partition of `node`: `read` makes its batches, and this counts and limits them.
    pub(crate) fn run(
        &self,
        node: &dyn ExecutionPlan,
        partition: usize,
        context: &TaskContext,
        read: impl FnOnce(Arc<PartitionRun>) -> Result<BoxStream<'static, Result<RecordBatch>>>,
    ) -> DataFusionResult<SendableRecordBatchStream> {
        let ranges = self.description.partitions.get(partition).cloned();
        let ranges = ranges.ok_or_else(|| Error::Internal(format!("no partition {partition}")))?;
        let counter = |name| {
            let builder = MetricBuilder::new(&self.metrics).with_type(MetricType::Summary);
            builder.counter(name, partition)
        };
        let consumer = MemoryConsumer::new(format!("{}[{partition}]", node.name()));
        let counters = ScanCounters {
            pruned: counter("datasets_pruned"),
            reads: Reads::for_query(),
        };
        let reads = counters.reads.clone();
        let (bytes, fallbacks) = (counter("bytes_read"), counter("decoder_fallbacks"));
        let pool = context.memory_pool();
        let memory_limit = match pool.memory_limit() {
            MemoryLimit::Finite(limit) => limit,
            MemoryLimit::Infinite | MemoryLimit::Unknown => usize::MAX,
        };
        let mut batches = read(Arc::new(PartitionRun {
            scan: self.description.clone(),
            pushdown: self.pushdown.clone(),
            ranges,
            batch_size: context.session_config().batch_size(),
            counters,
            matched: counter("datasets_matched"),
            memory: consumer.register(pool),
            memory_limit,
        }))?;
        // Our own sessions copy slices only where an operator keeps them.
        if memory_limit < usize::MAX && !pool.is::<SpillPool>() {
            batches = batches.map(|batch| Ok(without_slices(batch?)?)).boxed();
        }

        let baseline = BaselineMetrics::new(&self.metrics, partition);
        let mut left = self.description.limit.unwrap_or(usize::MAX);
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
            node.schema(),
            output,
        ))))
    }
}

impl fmt::Display for Scan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scan = &self.description;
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
        write!(f, ", read=[{}]{}", read.join(", "), self.pushdown)?;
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
