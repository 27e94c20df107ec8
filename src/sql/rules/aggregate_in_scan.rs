//! The optimizer rule that moves the first phase of an aggregation into a points scan.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

use super::compute_in_scan::as_scan;
use crate::sql::physical_plan::{Aggregation, PointsAggregateExec};

#[derive(Debug)]
pub(crate) struct AggregateInScan;

impl PhysicalOptimizerRule for AggregateInScan {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let rewritten = plan.transform_down(|plan| {
            let replacement = plan.downcast_ref::<AggregateExec>().and_then(rewrite);
            Ok(replacement.map_or(Transformed::no(plan), Transformed::yes))
        });
        Ok(rewritten?.data)
    }

    fn name(&self) -> &str {
        "nd_aggregate_in_scan"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// `None` leaves the aggregation to DataFusion.
fn rewrite(aggregate: &AggregateExec) -> Option<Arc<dyn ExecutionPlan>> {
    let (mode, groups) = (*aggregate.mode(), aggregate.group_expr());
    let is_plain = matches!(mode, AggregateMode::Partial | AggregateMode::Single)
        && aggregate.limit_options().is_none()
        && aggregate.properties().output_ordering().is_none();
    if !is_plain {
        return None;
    }
    let points = as_scan(aggregate.input()).filter(|points| points.fetch().is_none())?;
    let aggregation = Aggregation::of(aggregate, &points)?;
    let partial: Arc<dyn ExecutionPlan> = Arc::new(PointsAggregateExec::new(points, aggregation));
    if mode == AggregateMode::Partial {
        return Some(partial);
    }
    let last = AggregateExec::try_new(
        AggregateMode::Final,
        groups.as_final(),
        aggregate.aggr_expr().to_vec(),
        vec![None; aggregate.aggr_expr().len()],
        Some(partial).filter(|partial| partial.output_partitioning().partition_count() == 1)?,
        aggregate.input_schema(),
    );
    Some(Arc::new(last.ok()?))
}
