//! A planned statement, which can be executed more than once.

use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::{SendableRecordBatchStream, SessionState};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::{ExecutionPlan, collect_partitioned, execute_stream};
use futures::TryStreamExt;

use crate::Result;
use crate::sql::corrections::local_plan;

/// A planned statement. Its async methods must run on our runtime.
pub struct Query {
    state: SessionState,
    logical: LogicalPlan,
    remote: Option<Remote>,
    /// Made early, to report errors early. A physical plan runs once, so a second run plans again.
    physical: Mutex<Option<Arc<dyn ExecutionPlan>>>,
    schema: SchemaRef,
    changes: bool,
}

impl Query {
    pub(super) async fn new(
        state: SessionState,
        logical: LogicalPlan,
        remote: Option<Remote>,
        changes: bool,
    ) -> Result<Self> {
        let physical = physical_plan(&state, &logical, remote.as_ref()).await?;
        Ok(Self {
            schema: physical.schema(),
            physical: Mutex::new(Some(physical)),
            state,
            logical,
            remote,
            changes,
        })
    }

    /// The schema of the result.
    pub fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    /// Whether the statement is run for its effect. Such a one must be executed exactly once.
    pub fn changes(&self) -> bool {
        self.changes
    }

    /// Whether the result is a plan or a description, which is of no use when cut short.
    #[cfg(feature = "shell")]
    pub(crate) fn is_report(&self) -> bool {
        use LogicalPlan::{Analyze, DescribeTable, Explain};
        matches!(self.logical, Explain(_) | Analyze(_) | DescribeTable(_))
    }

    /// Whether this is a `DESCRIBE`.
    #[cfg(feature = "shell")]
    pub(crate) fn is_description(&self) -> bool {
        matches!(self.logical, LogicalPlan::DescribeTable(_))
    }

    async fn take_plan(&self) -> Result<Arc<dyn ExecutionPlan>> {
        let unused = (self.physical.lock().unwrap_or_else(PoisonError::into_inner)).take();
        match unused {
            Some(plan) => Ok(plan),
            None => physical_plan(&self.state, &self.logical, self.remote.as_ref()).await,
        }
    }

    /// Executes the statement as its result is read.
    pub async fn stream(&self) -> Result<SendableRecordBatchStream> {
        let plan = self.take_plan().await?;
        Ok(execute_stream(plan, self.state.task_ctx())?)
    }

    /// Executes the statement, and returns the batches of one partition after the other.
    pub async fn collect(&self) -> Result<Vec<RecordBatch>> {
        let plan = self.take_plan().await?;
        let partitions = collect_partitioned(plan, self.state.task_ctx()).await?;
        Ok(partitions.into_iter().flatten().collect())
    }

    pub(super) async fn drain(&self) -> Result<()> {
        let mut batches = self.stream().await?;
        while batches.try_next().await?.is_some() {}
        Ok(())
    }
}

async fn physical_plan(
    state: &SessionState,
    logical: &LogicalPlan,
    remote: Option<&Remote>,
) -> Result<Arc<dyn ExecutionPlan>> {
    Ok(match remote {
        Some(remote) => remote.create_physical_plan(logical, state).await?,
        None => local_plan(state, logical).await?,
    })
}

/// Optimizes a logical plan and turns it into one that runs on other machines.
pub(crate) type Remote = Arc<dyn QueryPlanner + Send + Sync>;
