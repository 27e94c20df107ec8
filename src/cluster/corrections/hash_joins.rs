//! The scheduler changes a hash join after the plan around it is fixed. It drops a `LIMIT` on the
//! side that it broadcasts, and swaps or repartitions the sides though the nodes above rely on
//! their order and partitions. It leaves sort-merge joins alone, so all joins by keys are those.

use datafusion::common::Result;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::SessionConfig;

pub(in crate::cluster) fn avoid_hash_joins(
    plan: &LogicalPlan,
    config: &mut SessionConfig,
) -> Result<()> {
    if plan.exists(|node| Ok(matches!(node, LogicalPlan::Join(_))))? {
        let options = config.options_mut();
        options.optimizer.prefer_hash_join = false;
        // DataFusion plans a sort-merge join only where it repartitions.
        options.optimizer.repartition_joins = true;
        options.execution.target_partitions = options.execution.target_partitions.max(2);
    }
    Ok(())
}
