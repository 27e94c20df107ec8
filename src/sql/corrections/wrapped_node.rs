//! A plan node that passes for another, also in `EXPLAIN`, and only runs it differently.
//!
//! It takes no part in optimizing, so only the last rules may add it.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use datafusion::common::{Result, Statistics};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};

type Plan = Arc<dyn ExecutionPlan>;

/// Stands in for [`ExecutionPlan::execute`].
type Execute = fn(&dyn ExecutionPlan, usize, Arc<TaskContext>) -> Result<SendableRecordBatchStream>;

pub(super) fn wrap(inner: Plan, execute: Execute) -> Plan {
    Arc::new(Wrapped { inner, execute })
}

#[derive(Debug)]
struct Wrapped {
    inner: Plan,
    execute: Execute,
}

impl ExecutionPlan for Wrapped {
    fn name(&self) -> &str {
        self.inner.name()
    }

    fn downcast_delegate(&self) -> Option<&dyn ExecutionPlan> {
        Some(self.inner.as_ref())
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.inner.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        self.inner.children()
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        let inner = Arc::clone(&self.inner).with_new_children(children)?;
        Ok(wrap(inner, self.execute))
    }

    fn reset_state(self: Arc<Self>) -> Result<Plan> {
        Ok(wrap(Arc::clone(&self.inner).reset_state()?, self.execute))
    }

    fn with_new_state(&self, state: Arc<dyn Any + Send + Sync>) -> Option<Plan> {
        Some(wrap(self.inner.with_new_state(state)?, self.execute))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        (self.execute)(self.inner.as_ref(), partition, context)
    }

    fn metrics(&self) -> Option<MetricsSet> {
        self.inner.metrics()
    }

    fn partition_statistics(&self, partition: Option<usize>) -> Result<Arc<Statistics>> {
        self.inner.partition_statistics(partition)
    }

    fn fetch(&self) -> Option<usize> {
        self.inner.fetch()
    }
}

impl DisplayAs for Wrapped {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        self.inner.fmt_as(format, f)
    }
}
