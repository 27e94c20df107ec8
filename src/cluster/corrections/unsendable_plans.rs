//! If a stage cannot be encoded for an executor, the scheduler only logs that, and its tasks count
//! as running for ever. So each plan is encoded once while it is made, where an error fails the job.

use std::sync::Arc;

use datafusion::common::{Result, not_impl_err};
use datafusion::config::ConfigOptions;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::AsExecutionPlan;
use datafusion_proto::protobuf::PhysicalPlanNode;

use super::reversed_windows::refuse_reversed_windows;
use crate::cluster::extensions::physical_codec;

#[derive(Debug)]
pub(in crate::cluster) struct RefuseUnsendable;

impl PhysicalOptimizerRule for RefuseUnsendable {
    fn name(&self) -> &str {
        "refuse_unsendable"
    }

    fn schema_check(&self) -> bool {
        false
    }

    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        refuse_reversed_windows(&plan)?;
        if is_sendable(&plan) {
            return Ok(plan);
        }
        // DataFusion's own message is a dump of the whole node, with all below it.
        let mut node = &plan;
        while let Some(child) = node.children().into_iter().find(|it| !is_sendable(it)) {
            node = child;
        }
        not_impl_err!(
            "this query has a {} that cannot be sent to an executor; run it without the cluster",
            node.name()
        )
    }
}

fn is_sendable(plan: &Arc<dyn ExecutionPlan>) -> bool {
    PhysicalPlanNode::try_from_physical_plan(Arc::clone(plan), physical_codec().as_ref()).is_ok()
}
