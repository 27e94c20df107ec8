//! The plan node that scans points and emits the partial states of an aggregation.

use std::fmt;
use std::sync::Arc;

use datafusion::common::Result as DataFusionResult;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};

use super::partial::Partial;
use super::state::{Aggregation, State};
use crate::Result;
use crate::sql::physical_plan::points::PointsExec;
use crate::sql::physical_plan::scan::leaf_properties;

#[derive(Debug)]
pub(crate) struct PointsAggregateExec {
    pub points: PointsExec,
    pub aggregation: Arc<Aggregation>,
    properties: Arc<PlanProperties>,
}

impl PointsAggregateExec {
    /// Fails if a key or a measure has a type that is not supported here.
    pub(crate) fn new(points: PointsExec, aggregation: Aggregation) -> Result<Self> {
        let scan = &points.scan.description;
        State::new(&aggregation, &scan.columns)?;
        Ok(Self {
            properties: leaf_properties(aggregation.schema.clone(), scan.partitions.len()),
            aggregation: Arc::new(aggregation),
            points,
        })
    }
}

impl ExecutionPlan for PointsAggregateExec {
    fn name(&self) -> &str {
        self.points.name()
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
        let consumer = MemoryConsumer::new(format!("{}[{partition}] groups", self.name()));
        let memory = consumer
            .with_can_spill(true)
            .register(context.memory_pool());
        self.points.scan.run(self, partition, &context, |run| {
            let reader = self.points.reader(run)?;
            Ok(Partial::new(reader, self.aggregation.clone(), memory).batches())
        })
    }

    fn metrics(&self) -> Option<MetricsSet> {
        self.points.metrics()
    }
}

impl DisplayAs for PointsAggregateExec {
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
        self.points.fmt_as(format, f)?;
        write!(f, "{separator}group_by=[{}]", keys.join(", "))?;
        write!(f, "{separator}partial_aggregates=[{}]", measures.join(", "))
    }
}
