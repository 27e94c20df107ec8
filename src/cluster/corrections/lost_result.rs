//! The rows of a finished job lie on the executors, and nothing replaces them if one is lost before
//! the client has them. So the client runs the job again, as it does one that the scheduler could
//! not repair. Two runs may order their rows differently, so no row is handed on until all are here.

use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::SchemaRef;
use backon::{ExponentialBuilder, Retryable};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DataFusionError, Result, exec_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::execution_plan::reset_plan_states;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::{StreamExt, TryStreamExt, stream};

use super::lost_executor::LOST;
use super::result_types::with_types_of;
use crate::cluster::spool::{Failure, spool};

/// Bounded, since the query itself may be what kills the executors.
const RUNS: usize = 6;

/// A plan with the rows of `job`, which is Ballista's plan for a client. It is sent with the
/// settings of `context`.
pub(in crate::cluster) fn with_reruns(
    job: Arc<dyn ExecutionPlan>,
    context: Arc<TaskContext>,
) -> Result<Arc<dyn ExecutionPlan>> {
    let schema = job.schema();
    let reruns = Arc::new(Reruns {
        schema: Arc::clone(&schema),
        job,
        context,
    });
    let plan = StreamingTableExec::try_new(schema, vec![reruns], None, [], false, None)?;
    Ok(Arc::new(plan))
}

#[derive(Clone, Debug)]
struct Reruns {
    schema: SchemaRef,
    job: Arc<dyn ExecutionPlan>,
    context: Arc<TaskContext>,
}

enum Outcome {
    Lost(DataFusionError),
    Failed(DataFusionError),
}

impl PartitionStream for Reruns {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches = stream::once(self.clone().run()).try_flatten();
        let schema = Arc::clone(&self.schema);
        let batches = batches.map(move |batch| with_types_of(&schema, batch?));
        Box::pin(RecordBatchStreamAdapter::new(
            Arc::clone(&self.schema),
            batches,
        ))
    }
}

impl Reruns {
    async fn run(self) -> Result<SendableRecordBatchStream> {
        let pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(100))
            .with_max_times(RUNS - 1);
        let runs = (|| self.run_once()).retry(pauses);
        let outcome = runs.when(|it| matches!(it, Outcome::Lost(_))).await;
        outcome.map_err(|outcome| match outcome {
            Outcome::Failed(error) => error,
            Outcome::Lost(error) => exec_datafusion_err!(
                "the query ran {RUNS} times, and each time an executor was lost or out of reach; \
                 the executors must reach each other, and the client must reach them: {error}"
            ),
        })
    }

    async fn run_once(&self) -> Result<SendableRecordBatchStream, Outcome> {
        let job = reset_plan_states(Arc::clone(&self.job)).map_err(Outcome::Failed)?;
        let batches = job.execute(0, Arc::clone(&self.context));
        let rows = spool(
            batches.map_err(unsendable).map_err(Outcome::Failed)?,
            &self.context,
        )
        .await;
        rows.map_err(|failure| match failure {
            Failure::Source(error) if has_finished(&job) || error.to_string().contains(LOST) => {
                Outcome::Lost(error)
            }
            Failure::Source(error) | Failure::Disk(error) => Outcome::Failed(error),
        })
    }
}

/// Ballista takes a plan that it cannot encode for a bug in DataFusion.
fn unsendable(error: DataFusionError) -> DataFusionError {
    match error {
        DataFusionError::Internal(cause) => {
            log::debug!("{cause}");
            exec_datafusion_err!(
                "this query cannot be sent to a cluster, which reads only tables and files that all \
                 machines see, and neither data in memory nor the rows of a function such as \
                 generate_series or nd_versions; run it without the cluster"
            )
        }
        other => other,
    }
}

/// Ballista notes a job's time when it succeeds, so a later error is one of fetching its rows.
fn has_finished(job: &Arc<dyn ExecutionPlan>) -> bool {
    let timed = job.exists(|node| {
        let metrics = node.metrics().unwrap_or_default();
        Ok(metrics.sum_by_name("job_execution_time_ms").is_some())
    });
    timed.unwrap_or(false)
}
