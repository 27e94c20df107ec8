//! The optimizer rule that gives row estimates to the scans below a join, so that DataFusion keeps
//! the smaller side in memory. An estimate costs reads, which a query without a join is spared.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateInputMode};
use datafusion::physical_plan::joins::{
    CrossJoinExec, HashJoinExec, NestedLoopJoinExec, PartitionMode, SortMergeJoinExec,
};

use crate::sql::physical_plan::{DatasetsExec, PointsExec, Scan, estimate_rows};

type Plan = Arc<dyn ExecutionPlan>;

/// The groups that a grouping is taken to have for each row. DataFusion takes one, and so would
/// see no reason to keep the means of some points in memory rather than the points.
const GROUPS_PER_ROW: f64 = 0.01;

/// One task builds a shared table, which takes a small part of the time if the other side has so
/// many times the rows.
const FAR_LARGER: usize = 64;

/// Must run before DataFusion's choice of joins.
#[derive(Debug)]
pub(crate) struct EstimateJoinInputs;

impl PhysicalOptimizerRule for EstimateJoinInputs {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        let rewritten = plan.transform_down(|plan| {
            let is_join = plan.is::<HashJoinExec>()
                || plan.is::<SortMergeJoinExec>()
                || plan.is::<NestedLoopJoinExec>()
                || plan.is::<CrossJoinExec>();
            match is_join {
                true => with_estimates(plan, 1.0)?.transform_data(sharing_small_side),
                false => Ok(Transformed::no(plan)),
            }
        });
        Ok(rewritten?.data)
    }

    fn name(&self) -> &str {
        "nd_estimate_join_inputs"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// Has a hash join share its table among all partitions, if that spares the shuffle of a far larger side.
fn sharing_small_side(plan: Plan) -> Result<Transformed<Plan>> {
    let join = plan.downcast_ref::<HashJoinExec>();
    let Some(join) = join.filter(|join| *join.partition_mode() == PartitionMode::Auto) else {
        return Ok(Transformed::no(plan));
    };
    let is_ours = |node: &Plan| Ok(node.is::<PointsExec>());
    let rows = |side: &Plan| Some(*side.partition_statistics(None).ok()?.num_rows.get_value()?);
    match rows(join.left()).zip(rows(join.right())) {
        Some((a, b)) if a.min(b) <= a.max(b) / FAR_LARGER && plan.exists(is_ours)? => {
            let shared = join
                .builder()
                .with_partition_mode(PartitionMode::CollectLeft);
            Ok(Transformed::yes(shared.build_exec()?))
        }
        _ => Ok(Transformed::no(plan)),
    }
}

/// `plan` with estimates, of which the join is to see the given `share`.
fn with_estimates(plan: Plan, share: f64) -> Result<Transformed<Plan>> {
    plan.transform_down(|plan| {
        if let Some(aggregate) = plan.downcast_ref::<AggregateExec>()
            && share == 1.0
            && aggregate.mode().input_mode() == AggregateInputMode::Raw
        {
            return match aggregate.group_expr().is_empty() {
                true => Ok(Transformed::no(plan)),
                false => with_estimates(plan, GROUPS_PER_ROW),
            };
        }
        let estimated = if let Some(points) = plan.downcast_ref::<PointsExec>() {
            estimated(&points.scan, Some(points), share).map(|scan| points.with_scan(scan))
        } else if let Some(DatasetsExec { scan }) = plan.downcast_ref() {
            estimated(scan, None, share).map(|scan| Arc::new(DatasetsExec { scan }) as Plan)
        } else {
            None
        };
        Ok(estimated.map_or(Transformed::no(plan), Transformed::yes))
    })
}

/// `None` if the scan needs no estimate, or if reading fails: the query will say why.
fn estimated(scan: &Scan, points: Option<&PointsExec>, share: f64) -> Option<Scan> {
    let is_counted = points.is_none() && scan.description.filters.is_empty();
    if is_counted || scan.estimate.is_some() {
        return None;
    }
    let (mut scan, points) = (scan.clone(), points.cloned());
    let estimated = scan.description.table.runtime().block_on(async move {
        let rows = estimate_rows(&scan, points.as_ref()).await?;
        scan.estimate = Some((rows * share).ceil() as usize);
        Ok(scan)
    });
    estimated.ok()
}
