//! The optimizer rule that moves filters and projections into a points scan, which computes each
//! part of them at its own shape.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::split_conjunction;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

use crate::sql::physical_plan::{Expression, PointsExec};

type Plan = Arc<dyn ExecutionPlan>;

#[derive(Debug)]
pub(crate) struct ComputeInScan;

impl PhysicalOptimizerRule for ComputeInScan {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        // A node that needs an order may rely on what a filter or a projection says of its columns.
        let needs_order =
            |node: &Plan| Ok(node.required_input_ordering().iter().any(Option::is_some));
        let may_rely = plan.exists(needs_order)?;
        let rewritten = plan.transform_down(|plan| {
            let known = plan.equivalence_properties();
            let says_nothing = known.eq_group().is_empty() && known.oeq_class().is_empty();
            let is_free = !plan.is::<PointsExec>() && (says_nothing || !may_rely);
            Ok(match is_free.then(|| as_scan(&plan)).flatten() {
                Some(points) if points.saves_work() => Transformed::yes(Arc::new(points) as Plan),
                _ => Transformed::no(plan),
            })
        });
        Ok(rewritten?.data)
    }

    fn name(&self) -> &str {
        "nd_compute_in_scan"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// A scan that gives what `plan` gives, if that is a points scan under filters and projections.
pub(super) fn as_scan(plan: &Plan) -> Option<PointsExec> {
    let projected = |points: PointsExec, exprs: Vec<Expression>| {
        let exprs = exprs.iter().map(|expr| points.on_columns(expr));
        let exprs = exprs.collect::<Option<_>>()?;
        Some(points.with_projection(exprs, plan.schema()))
    };
    if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
        let exprs = projection.expr().iter().map(|it| it.expr.clone());
        return projected(as_scan(projection.input())?, exprs.collect());
    }
    let Some(filter) = plan.downcast_ref::<FilterExec>() else {
        return plan.downcast_ref().cloned();
    };
    let mut points = as_scan(filter.input()).filter(|points| points.fetch().is_none())?;
    for conjunct in split_conjunction(filter.predicate()) {
        points.filters.push(points.on_columns(conjunct)?);
    }
    points.scan = points.scan.with_limit(filter.fetch());
    let Some(kept) = filter.projection() else {
        return Some(points);
    };
    let inputs = filter.input().schema();
    let column = |it: &usize| Arc::new(Column::new(inputs.field(*it).name(), *it)) as Expression;
    projected(points, kept.iter().map(column).collect())
}
