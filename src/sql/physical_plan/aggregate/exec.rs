//! The plan node that scans points and emits the partial states of an aggregation.

use std::fmt;
use std::sync::Arc;

use datafusion::common::Result as DataFusionResult;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};

use super::aggregation::Aggregation;
use super::partial::partial_states;
use super::state::State;
use crate::sql::physical_plan::points::PointsExec;
use crate::sql::physical_plan::scan::{explain_list, leaf_properties};

#[derive(Debug)]
pub(crate) struct PointsAggregateExec {
    pub points: PointsExec,
    pub aggregation: Arc<Aggregation>,
    properties: Arc<PlanProperties>,
}

impl PointsAggregateExec {
    pub(crate) fn new(points: PointsExec, aggregation: Aggregation) -> Self {
        let scan = &points.scan.description;
        Self {
            properties: leaf_properties(aggregation.schema.clone(), scan.partitions.len()),
            aggregation: Arc::new(aggregation),
            points,
        }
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
            let (_, formulas) = State::new(&self.aggregation, &run.scan)?;
            let reader = self.points.reader(run, formulas)?;
            Ok(partial_states(reader, self.aggregation.clone(), memory))
        })
    }

    fn metrics(&self) -> Option<MetricsSet> {
        self.points.metrics()
    }
}

impl DisplayAs for PointsAggregateExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let mut points = self.points.clone();
        points.projection = None;
        points.fmt_as(format, f)?;
        explain_list("group_by", &self.aggregation.keys, format, f)?;
        explain_list("partial_aggregates", &self.aggregation.calls, format, f)
    }
}
