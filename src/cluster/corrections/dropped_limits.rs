//! DataFusion folds a `LIMIT` into the node below it. The scheduler then looks for needless sorts in
//! each stage, with a rule that is meant to run before that, and drops such a node with its limit.
//! The rule respects a limit that is a node of its own, so each gets one again.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

#[derive(Debug)]
pub(in crate::cluster) struct RestoreLimits;

impl PhysicalOptimizerRule for RestoreLimits {
    fn name(&self) -> &str {
        "restore_limits"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        plan.transform_up(|node| {
            let is_whole = node.output_partitioning().partition_count() == 1;
            Ok(match node.fetch() {
                Some(rows) if is_whole && !node.is::<GlobalLimitExec>() => {
                    Transformed::yes(Arc::new(GlobalLimitExec::new(node, 0, Some(rows))) as _)
                }
                _ => Transformed::no(node),
            })
        })
        .data()
    }
}
