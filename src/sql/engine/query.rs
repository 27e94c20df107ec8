//! A planned statement, which can be executed more than once.

use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::DataFusionError;
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{ExecutionPlan, collect_partitioned, execute_stream};
use futures::TryStreamExt;

use crate::Result;
use crate::sql::corrections::{WriteFailure, local_plan, with_watched_inputs};
use crate::sql::planner::{explain_failed_aggregate, explain_in_plan};

/// A planned statement. Its async methods must run on our runtime.
pub struct Query {
    pub(super) state: SessionState,
    pub(super) logical: Arc<LogicalPlan>,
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
            logical: Arc::new(logical),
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
        matches!(*self.logical, Explain(_) | Analyze(_) | DescribeTable(_))
    }

    /// Whether this is a `DESCRIBE`.
    #[cfg(feature = "shell")]
    pub(crate) fn is_description(&self) -> bool {
        matches!(*self.logical, LogicalPlan::DescribeTable(_))
    }

    async fn take_plan(&self) -> Result<Arc<dyn ExecutionPlan>> {
        let unused = (self.physical.lock().unwrap_or_else(PoisonError::into_inner)).take();
        match unused {
            Some(plan) => Ok(plan),
            None => physical_plan(&self.state, &self.logical, self.remote.as_ref()).await,
        }
    }

    /// The context of one run, and what gives an error of that run its real cause.
    fn new_run(
        &self,
    ) -> (
        Arc<TaskContext>,
        impl Fn(DataFusionError) -> DataFusionError + use<>,
    ) {
        let (failure, logical) = (WriteFailure::default(), Arc::clone(&self.logical));
        let mut context = TaskContext::from(&self.state);
        if self.changes {
            let config = self.state.config().clone();
            context = context
                .with_runtime(failure.watch(self.state.runtime_env()))
                .with_session_config(config.with_extension(Arc::new(failure.clone())));
        }
        let explain = move |error| {
            let error = explain_failed_aggregate(&logical, failure.or(error));
            match *logical {
                LogicalPlan::Dml(_) => explain_in_plan(&logical, error.into()).into(),
                _ => error,
            }
        };
        (Arc::new(context), explain)
    }

    /// Executes the statement as its result is read.
    pub async fn stream(&self) -> Result<SendableRecordBatchStream> {
        let plan = self.take_plan().await?;
        let (context, explain) = self.new_run();
        let batches = execute_stream(plan, context).map_err(&explain)?;
        let schema = batches.schema();
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            schema,
            batches.map_err(explain),
        )))
    }

    /// Executes the statement, and returns the batches of one partition after the other.
    pub async fn collect(&self) -> Result<Vec<RecordBatch>> {
        let plan = self.take_plan().await?;
        let (context, explain) = self.new_run();
        let partitions = collect_partitioned(plan, context).await.map_err(explain)?;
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
        None => with_watched_inputs(local_plan(state, logical).await?)?,
    })
}

/// Optimizes a logical plan and turns it into one that runs on other machines.
pub(crate) type Remote = Arc<dyn QueryPlanner + Send + Sync>;
