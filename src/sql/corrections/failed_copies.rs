//! When the query of a `COPY` fails, DataFusion finishes the file with the rows so far, in place of
//! the one that was there. So the failure is noted on its way, and the store then takes no file.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::datasource::sink::DataSinkExec;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::TryStreamExt;

use super::wrapped_node::wrap;
use super::write_failures::WriteFailure;
use crate::Error;

/// `plan` with sinks whose inputs report to the [`WriteFailure`] among the settings of a run.
pub(crate) fn with_watched_inputs(plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    let watched = plan.transform_up(|node| match node.is::<DataSinkExec>() {
        true => node.map_children(|input| Ok(Transformed::yes(wrap(input, watch)))),
        false => Ok(Transformed::no(node)),
    });
    Ok(watched?.data)
}

fn watch(
    input: &dyn ExecutionPlan,
    partition: usize,
    context: Arc<TaskContext>,
) -> Result<SendableRecordBatchStream> {
    let failure = context.session_config().get_extension::<WriteFailure>();
    let batches = input.execute(partition, context)?.map_err(move |error| {
        let error = Error::from(error);
        failure
            .iter()
            .for_each(|failure| failure.abandon(error.clone()));
        error.into()
    });
    Ok(Box::pin(RecordBatchStreamAdapter::new(
        input.schema(),
        batches,
    )))
}

#[cfg(test)]
mod tests {
    use crate::sql::corrections::plain_session::answer;

    #[tokio::test]
    async fn datafusion_replaces_the_file_although_the_query_fails() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("t.csv");
        std::fs::write(&file, "kept").unwrap();
        let query = "SELECT 1 / (value - 20000) AS v FROM generate_series(1, 20000)";
        let copy = format!("COPY ({query}) TO '{}'", file.display());
        let one = "SET datafusion.execution.target_partitions = 1";
        assert!(answer(&[one, &copy]).await.is_err());
        assert_ne!(std::fs::read_to_string(file).unwrap(), "kept");
    }
}
