//! A join without keys emits its left rows, matched or not, once all partitions of its right side
//! are done. Ballista runs each partition in a task of its own, so none sees that moment and the
//! rows are lost. Such a join gets its right side as one partition.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{JoinType, Result};
use datafusion::config::ConfigOptions;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::joins::NestedLoopJoinExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

#[derive(Debug)]
pub(in crate::cluster) struct ProbeInOneTask;

impl PhysicalOptimizerRule for ProbeInOneTask {
    fn name(&self) -> &str {
        "probe_in_one_task"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        plan.transform_up(|node| match node.downcast_ref::<NestedLoopJoinExec>() {
            Some(join) if needs_one_task(join) => {
                let right = Arc::new(CoalescePartitionsExec::new(Arc::clone(join.right())));
                let sides = vec![Arc::clone(join.left()), right];
                node.with_new_children(sides).map(Transformed::yes)
            }
            _ => Ok(Transformed::no(node)),
        })
        .data()
    }
}

fn needs_one_task(join: &NestedLoopJoinExec) -> bool {
    use JoinType::{Full, Left, LeftAnti, LeftMark, LeftSemi};
    matches!(
        join.join_type(),
        Left | LeftSemi | LeftAnti | LeftMark | Full
    ) && join.right().output_partitioning().partition_count() > 1
}
