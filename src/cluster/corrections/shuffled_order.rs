//! Where a repartition keeps the order of its rows, the nodes above rely on that. The scheduler
//! replaces it by a shuffle, which promises no order. So its rows are sorted again.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

#[derive(Debug)]
pub(in crate::cluster) struct SortAfterShuffle;

impl PhysicalOptimizerRule for SortAfterShuffle {
    fn name(&self) -> &str {
        "sort_after_shuffle"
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
            Ok(match node.output_ordering().cloned() {
                Some(order) if node.is::<RepartitionExec>() => {
                    let sort = SortExec::new(order, node).with_preserve_partitioning(true);
                    Transformed::yes(Arc::new(sort) as _)
                }
                _ => Transformed::no(node),
            })
        })
        .data()
    }
}
