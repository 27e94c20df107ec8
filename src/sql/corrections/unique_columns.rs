//! DataFusion notes which columns determine others, but loses their positions behind a computed
//! column, and keeps the notes through joins and `unnest`. By them it drops a `DISTINCT` or a sort
//! key, adds keys to a `GROUP BY`, and assumes that a window has no ties.
//!
//! The SQL planner needs the notes, to allow a column that the keys determine, so they are mended
//! for it. The optimizer only saves work by them, so it gets none.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{
    DFSchema, Dependency, FunctionalDependence, FunctionalDependencies, Result,
};
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};
use datafusion::sql::sqlparser::ast::{Ident, TableAlias, TableFactor};

/// The rules that act on the notes. [`ForgetDependencies`] goes before each.
pub(super) const TRUSTING_RULES: [&str; 3] = [
    "replace_distinct_aggregate",
    "eliminate_duplicated_expr",
    "optimize_projections",
];

/// The alias of a relation that comes back to our planner on its way to DataFusion's.
const PASSING: &str = "\0";

#[derive(Debug)]
pub(super) struct MendDependencies;

impl RelationPlanner for MendDependencies {
    fn plan_relation(
        &self,
        mut relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        let (TableFactor::Derived { alias, .. }
        | TableFactor::Table {
            alias, args: None, ..
        }) = &mut relation
        else {
            return Ok(RelationPlanning::Original(Box::new(relation)));
        };
        if alias.take_if(|alias| alias.name.value == PASSING).is_some() {
            return Ok(RelationPlanning::Original(Box::new(relation)));
        }
        let alias = alias.replace(TableAlias {
            explicit: true,
            name: Ident::new(PASSING),
            columns: Vec::new(),
            at: None,
        });
        let planned = PlannedRelation::new(mended(context.plan(relation)?)?, alias);
        Ok(RelationPlanning::Planned(Box::new(planned)))
    }
}

fn mended(plan: LogicalPlan) -> Result<LogicalPlan> {
    if plan.schema().functional_dependencies().is_empty() {
        return Ok(plan);
    }
    let plan = plan
        .map_children(|input| mended(input).map(Transformed::yes))?
        .data;
    let columns = plan.schema().fields().len();
    let dependencies = match &plan {
        LogicalPlan::Projection(projection) => {
            let input = projection.input.schema();
            let source = |expr: &Expr| {
                let expr = expr.clone().unalias();
                input.maybe_index_of_column(expr.try_as_col()?)
            };
            let sources = projection
                .expr
                .iter()
                .map(|it| source(it).unwrap_or(usize::MAX));
            let known = input.functional_dependencies();
            known.project_functional_dependencies(&sources.collect::<Vec<_>>(), columns)
        }
        LogicalPlan::Aggregate(aggregate) => {
            let keys = columns - aggregate.aggr_expr.len();
            let fields = &aggregate.schema.fields()[..keys];
            let nullable = fields.iter().any(|field| field.is_nullable());
            let all =
                FunctionalDependence::new((0..keys).collect(), (0..columns).collect(), nullable);
            FunctionalDependencies::new(vec![all.with_mode(Dependency::Single)])
        }
        LogicalPlan::Unnest(_) | LogicalPlan::Union(_) => FunctionalDependencies::empty(),
        LogicalPlan::Join(_) | LogicalPlan::SubqueryAlias(_) | LogicalPlan::Window(_) => {
            return plan.recompute_schema();
        }
        _ => return Ok(plan),
    };
    Ok(with_dependencies(plan, dependencies)?.data)
}

/// Leaves a table as it is, and a node that has the columns of its input.
fn with_dependencies(
    mut plan: LogicalPlan,
    dependencies: FunctionalDependencies,
) -> Result<Transformed<LogicalPlan>> {
    let schema = match &mut plan {
        LogicalPlan::Aggregate(node) => &mut node.schema,
        LogicalPlan::Join(node) => &mut node.schema,
        LogicalPlan::Projection(node) => &mut node.schema,
        LogicalPlan::SubqueryAlias(node) => &mut node.schema,
        LogicalPlan::Union(node) => &mut node.schema,
        LogicalPlan::Unnest(node) => &mut node.schema,
        LogicalPlan::Window(node) => &mut node.schema,
        _ => return Ok(Transformed::no(plan)),
    };
    if *schema.functional_dependencies() == dependencies {
        return Ok(Transformed::no(plan));
    }
    *schema = Arc::new(DFSchema::clone(schema).with_functional_dependencies(dependencies)?);
    Ok(Transformed::yes(plan))
}

#[derive(Debug)]
pub(super) struct ForgetDependencies;

impl OptimizerRule for ForgetDependencies {
    fn name(&self) -> &str {
        "lance_nd_forget_dependencies"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        _: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        with_dependencies(plan, FunctionalDependencies::empty())
    }
}

#[cfg(test)]
mod tests {
    use crate::sql::corrections::plain_session::answer;

    #[tokio::test]
    async fn datafusion_takes_a_computed_column_for_the_key() {
        let create = "CREATE TABLE t (x INT) AS VALUES (1), (2)";
        let query = "SELECT count(*) FROM \
                     (SELECT DISTINCT positive FROM (SELECT x > 0 AS positive, x FROM t GROUP BY x))";
        assert_eq!(answer(&[create, query]).await.unwrap(), "2");
    }
}
