//! A task that cannot fetch its input, often the first sign that an executor is gone, is reported
//! like a mistake in the query: the error loses its type on the way. So it is marked at the source.

use std::fmt;
use std::sync::Arc;

use ballista_core::execution_plans::ShuffleReaderExec;
use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::common::{Result, exec_datafusion_err, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use datafusion_proto::physical_plan::PhysicalExtensionCodec;
use futures::TryStreamExt;

use super::lost_executor::LOST;

/// Ballista's codec, which puts each reader of another stage's output inside an [`InputExec`].
#[derive(Debug, Default)]
pub(in crate::cluster) struct ReportLostInput(BallistaPhysicalExtensionCodec);

impl PhysicalExtensionCodec for ReportLostInput {
    fn try_encode(&self, node: Arc<dyn ExecutionPlan>, buf: &mut Vec<u8>) -> Result<()> {
        self.0.try_encode(node, buf)
    }

    fn try_decode(
        &self,
        buf: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        context: &TaskContext,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let node = self.0.try_decode(buf, inputs, context)?;
        Ok(match node.is::<ShuffleReaderExec>() {
            true => Arc::new(InputExec(node)),
            false => node,
        })
    }
}

/// It has no metrics, since the scheduler matches those to its own plan by position.
#[derive(Debug)]
struct InputExec(Arc<dyn ExecutionPlan>);

impl DisplayAs for InputExec {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl ExecutionPlan for InputExec {
    fn name(&self) -> &str {
        "InputExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.0.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.0]
    }

    fn with_new_children(
        self: Arc<Self>,
        children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        match <[_; 1]>::try_from(children) {
            Ok([reader]) => Ok(Arc::new(Self(reader))),
            Err(_) => internal_err!("InputExec has one child"),
        }
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let batches = self.0.execute(partition, context)?;
        let batches = batches.map_err(|error| exec_datafusion_err!("{LOST}: {error}"));
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            batches,
        )))
    }
}
