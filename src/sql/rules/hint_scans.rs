//! The optimizer rule that hands the dynamic filters of joins and sorts to the points scans below.
//!
//! DataFusion's own pushdown would also hand over the filter of a join in which NULL matches, and
//! that filter drops NULL.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinType, NullEquality, Result};
use datafusion::config::ConfigOptions;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{Column, DynamicFilterPhysicalExpr};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::union::UnionExec;

use crate::sql::physical_plan::{Expression, Hint, PointsExec, Ranking, columns_of, inlined};

type Plan = Arc<dyn ExecutionPlan>;

/// Must run after DataFusion's pushdown of filters, which gives a join its own.
#[derive(Debug)]
pub(crate) struct HintScans;

impl PhysicalOptimizerRule for HintScans {
    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        let rewritten = plan.transform_up(|plan| {
            let Some((child, filter, ranking)) = own_filter(&plan, config) else {
                return Ok(Transformed::no(plan));
            };
            let mut children: Vec<_> = plan.children().into_iter().cloned().collect();
            let read = filter.children().into_iter().flat_map(columns_of);
            let hint = Hint {
                inputs: read.map(|it| (it, column(&children[child], it))).collect(),
                filter,
                ranking,
            };
            let hinted = hinted(children[child].clone(), &hint)?;
            children[child] = hinted.data;
            Ok(match hinted.transformed {
                true => Transformed::yes(plan.with_new_children(children)?),
                false => Transformed::no(plan),
            })
        });
        Ok(rewritten?.data)
    }

    fn name(&self) -> &str {
        "nd_hint_scans"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// The child of `plan` whose rows are of no use unless they pass the filter.
fn own_filter(
    plan: &Plan,
    config: &ConfigOptions,
) -> Option<(usize, Arc<DynamicFilterPhysicalExpr>, Option<Ranking>)> {
    if let Some(join) = plan.downcast_ref::<HashJoinExec>() {
        let drops_null =
            join.null_equality() == NullEquality::NullEqualsNothing && !join.null_aware;
        return Some((1, join.dynamic_filter_expr()?.clone(), None)).filter(|_| drops_null);
    }
    let sort = plan.downcast_ref::<SortExec>()?;
    let ranking = Ranking {
        key: sort.expr().first().expr.clone(),
        is_descending: sort.expr().first().options.descending,
        rows: sort.fetch()?,
    };
    let is_wanted = config.optimizer.enable_topk_dynamic_filter_pushdown;
    Some((0, sort.dynamic_filter_expr()?, Some(ranking))).filter(|_| is_wanted)
}

fn column(plan: &Plan, position: usize) -> Expression {
    Arc::new(Column::new(plan.schema().field(position).name(), position))
}

/// `plan` with `hint` in each scan whose rows reach its output one by one. The inputs of the hint
/// are over that output.
fn hinted(plan: Plan, hint: &Hint) -> Result<Transformed<Plan>> {
    let moved = |place: &dyn Fn(&Expression) -> Option<Expression>| {
        let inputs = hint.inputs.iter();
        let inputs = inputs.map(|(column, input)| Some((*column, place(input)?)));
        Some(Hint {
            inputs: inputs.collect::<Option<BTreeMap<_, _>>>()?,
            ..hint.clone()
        })
    };
    if plan.fetch().is_some() {
        return Ok(Transformed::no(plan));
    } else if let Some(points) = plan.downcast_ref::<PointsExec>() {
        let mut points = points.clone();
        points
            .hints
            .extend(moved(&|input| points.on_columns(input)));
        return Ok(Transformed::yes(Arc::new(points)));
    } else if plan.is::<UnionExec>()
        || plan.is::<RepartitionExec>()
        || plan.is::<CoalescePartitionsExec>()
    {
        return plan.map_children(|child| hinted(child, hint));
    }
    let Some((child, outputs)) = passed_on(&plan) else {
        return Ok(Transformed::no(plan));
    };
    let from_child = |input: &Expression| {
        let are_known = columns_of(input).iter().all(|it| outputs[*it].is_some());
        let outputs = outputs
            .iter()
            .map(|it| it.as_ref().unwrap_or(input).clone());
        let moved = inlined(input, Some(&outputs.collect::<Vec<_>>())).filter(|_| are_known)?;
        inlined(&moved, None)
    };
    let Some(hint) = moved(&from_child) else {
        return Ok(Transformed::no(plan));
    };
    let mut positions = 0..;
    plan.map_children(|input| match positions.next() == Some(child) {
        true => hinted(input, &hint),
        false => Ok(Transformed::no(input)),
    })
}

/// The child of `plan` whose rows it passes on, and what each output column is made of in that child.
fn passed_on(plan: &Plan) -> Option<(usize, Vec<Option<Expression>>)> {
    if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
        let outputs = projection.expr().iter().map(|it| Some(it.expr.clone()));
        return Some((0, outputs.collect()));
    }
    let (child, kept, before) = match plan.downcast_ref::<HashJoinExec>() {
        Some(join) => match join.join_type() {
            JoinType::Inner => (1, &join.projection, join.left().schema().fields().len()),
            JoinType::RightSemi => (1, &join.projection, 0),
            _ => return None,
        },
        None => (0, plan.downcast_ref::<FilterExec>()?.projection(), 0),
    };
    let outputs = (0..plan.schema().fields().len()).map(|output| {
        let position = kept.as_ref().map_or(output, |kept| kept[output]);
        Some(column(
            plan.children()[child],
            position.checked_sub(before)?,
        ))
    });
    Some((child, outputs.collect()))
}
