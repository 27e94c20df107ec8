//! The optimizer rule that moves the first phase of an aggregation into a points scan.

use std::sync::Arc;

use arrow::datatypes::Schema;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::projection::update_expr;
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

use crate::sql::physical_plan::{AggregateKind, Aggregation, PointsAggregateExec, PointsExec};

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
        && groups.is_single()
        && aggregate.limit_options().is_none()
        && aggregate.filter_expr().iter().all(Option::is_none)
        && aggregate.properties().output_ordering().is_none();
    if !is_plain {
        return None;
    }
    let (mut projections, mut input) = (Vec::new(), aggregate.input());
    while let Some(projection) = input.downcast_ref::<ProjectionExec>() {
        projections.push(projection);
        input = projection.input();
    }
    let points = input.downcast_ref::<PointsExec>()?;
    if points.fetch().is_some() {
        return None;
    }
    let on_scan = |expr: &Arc<dyn PhysicalExpr>| {
        let expr = projections
            .iter()
            .try_fold(expr.clone(), |expr, projection| {
                update_expr(&expr, projection.expr(), true).ok()?
            })?;
        (!is_volatile(&expr)).then_some(expr)
    };

    let keys: Vec<_> = groups
        .expr()
        .iter()
        .map(|(expr, _)| on_scan(expr))
        .collect::<Option<_>>()?;
    let mut fields = aggregate.schema().fields()[..keys.len()].to_vec();
    let mut measures = Vec::new();
    for function in aggregate.aggr_expr() {
        let [argument] = <[_; 1]>::try_from(function.expressions()).ok()?;
        measures.push((AggregateKind::of(function)?, on_scan(&argument)?));
        fields.extend(function.state_fields().ok()?);
    }
    let schema = Arc::new(Schema::new(fields));
    let partial = PointsAggregateExec::new(
        points.clone(),
        Aggregation {
            keys,
            measures,
            schema,
        },
    );
    let partial: Arc<dyn ExecutionPlan> = Arc::new(partial.ok()?);
    if mode == AggregateMode::Partial {
        return Some(partial);
    }
    let last = AggregateExec::try_new(
        AggregateMode::Final,
        groups.as_final(),
        aggregate.aggr_expr().to_vec(),
        aggregate.filter_expr().to_vec(),
        Some(partial).filter(|partial| partial.output_partitioning().partition_count() == 1)?,
        aggregate.input_schema(),
    );
    Some(Arc::new(last.ok()?))
}
