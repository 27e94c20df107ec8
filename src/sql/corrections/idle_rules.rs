//! DataFusion runs every rule on every plan, and each builds all expressions anew to look for
//! subqueries. That is much of the time of a small query. So a query without subqueries is spared
//! the search, and the rules for what it does not have. Its plan is the same.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, ExpressionPlacement, LogicalPlan};
use datafusion::optimizer::{ApplyOrder, Optimizer, OptimizerConfig, OptimizerRule};

use super::rewriting::{has_part, is_subquery};

type Rule = Arc<dyn OptimizerRule + Send + Sync>;

/// Whether a node gives some rules work.
type Need = fn(&LogicalPlan) -> Result<bool>;

/// Rules by what they need. Without subqueries, no rule brings that into a plan that lacks it.
const NEEDS: [(Need, &[&str]); 6] = [
    (
        |node| has_part(node, is_subquery),
        &[
            "rewrite_set_comparison",
            "lance_nd_join_in_subqueries",
            "decorrelate_predicate_subquery",
            "scalar_subquery_to_join",
            "decorrelate_lateral_join",
        ],
    ),
    (
        |node| Ok(matches!(node, LogicalPlan::Join(_))),
        &[
            "eliminate_join",
            "extract_equijoin_predicate",
            "eliminate_cross_join",
            "filter_null_join_keys",
            "eliminate_outer_join",
        ],
    ),
    (
        |node| Ok(matches!(node, LogicalPlan::Union(_))),
        &["optimize_unions", "unions_to_filter"],
    ),
    (
        |node| Ok(matches!(node, LogicalPlan::Limit(_))),
        &["eliminate_limit", "push_down_limit"],
    ),
    (
        |node| Ok(matches!(node, LogicalPlan::Distinct(_))),
        &["replace_distinct_aggregate"],
    ),
    (
        |node| has_part(node, may_move_to_leaves),
        &["extract_leaf_expressions", "push_down_leaf_projections"],
    ),
];

/// Whether `expr` calls a function that would be moved down if it were given a column.
fn may_move_to_leaves(expr: &Expr) -> bool {
    let Expr::ScalarFunction(call) = expr else {
        return false;
    };
    let mut arguments = vec![ExpressionPlacement::Literal; call.args.len().max(1)];
    arguments[0] = ExpressionPlacement::Column;
    call.func.placement(&arguments).should_push_to_leaves()
}

/// What [`SessionState::optimize`] gives.
pub(super) fn optimize(state: &SessionState, plan: &LogicalPlan) -> Result<LogicalPlan> {
    if plan.exists(|node| Ok(!is_plain(node) || has_part(node, is_subquery)?))? {
        return state.optimize(plan);
    }
    let plan =
        (state.analyzer()).execute_and_check(plan.clone(), state.config_options(), |_, _| {})?;
    let mut idle = Vec::new();
    for (is_needed_by, names) in NEEDS {
        if !plan.exists(is_needed_by)? {
            idle.extend_from_slice(names);
        }
    }
    let rules = state.optimizers().iter();
    let rules = rules.filter(|rule| !idle.contains(&rule.name()));
    let rules = rules.map(|rule| Arc::new(WithoutSearch(Arc::clone(rule))) as Rule);
    Optimizer::with_rules(rules.collect()).optimize(plan, state, |_, _| {})
}

fn is_plain(node: &LogicalPlan) -> bool {
    use LogicalPlan::*;
    matches!(
        node,
        TableScan(_)
            | Values(_)
            | EmptyRelation(_)
            | SubqueryAlias(_)
            | Filter(_)
            | Projection(_)
            | Aggregate(_)
            | Window(_)
            | Distinct(_)
            | Sort(_)
            | Limit(_)
            | Join(_)
            | Union(_)
    )
}

/// The same rule, for a plan without subqueries.
#[derive(Debug)]
struct WithoutSearch(Rule);

impl OptimizerRule for WithoutSearch {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let rewrite = |node| self.0.rewrite(node, config);
        match self.0.apply_order() {
            Some(ApplyOrder::TopDown) => plan.transform_down(rewrite),
            Some(ApplyOrder::BottomUp) => plan.transform_up(rewrite),
            None => rewrite(plan),
        }
    }
}

#[cfg(test)]
mod tests {
    use datafusion::execution::SessionStateBuilder;
    use datafusion::prelude::SessionContext;

    use super::*;
    use crate::sql::corrections::add_optional;

    fn corrected() -> SessionContext {
        let mut builder = SessionStateBuilder::new_with_default_features();
        add_optional(&mut builder);
        SessionContext::new_with_state(builder.build())
    }

    #[test]
    fn the_rules_have_these_names() {
        let state = corrected().state();
        for name in NEEDS.iter().flat_map(|(_, names)| *names) {
            let mut rules = state.optimizers().iter();
            assert!(rules.any(|rule| rule.name() == *name), "{name}");
        }
    }

    #[tokio::test]
    async fn plans_are_those_of_datafusion() -> Result<()> {
        let context = corrected();
        let create = "CREATE TABLE t AS SELECT 1 AS n, 2.5 AS x, {'units': 'K'} AS attrs";
        context.sql(create).await?;
        for query in [
            "SELECT n + 1, avg(x) FROM t WHERE x BETWEEN 1 AND 2 AND n IN (1, 2) GROUP BY 1",
            "SELECT count(DISTINCT n) FROM (SELECT n, 2 * x AS y FROM t) WHERE y > 1 OR y < -y",
            "SELECT DISTINCT n FROM t ORDER BY n LIMIT 3 OFFSET 1",
            "SELECT DISTINCT ON (n) x FROM t ORDER BY n, x",
            "SELECT lag(x) OVER (ORDER BY n) FROM t WHERE false",
            "SELECT attrs.units FROM t WHERE attrs.units LIKE 'K%'",
            "SELECT s['units'] FROM (SELECT coalesce(attrs) AS s FROM t) ORDER BY 1",
            "SELECT t.n FROM t, t AS u LEFT JOIN t AS v ON u.n = v.n WHERE t.x = v.x",
            "SELECT n FROM t WHERE x > 1 UNION SELECT n FROM t UNION ALL VALUES (1) LIMIT 2",
            "SELECT n FROM t EXCEPT SELECT 1",
            "SELECT n FROM t WHERE x IN (SELECT max(x) FROM t LIMIT 1)",
            "SELECT m FROM t, LATERAL (SELECT u.n AS m FROM t AS u WHERE u.x = t.x) AS l",
        ] {
            let plan = context.state().create_logical_plan(query).await?;
            let expected = context.state().optimize(&plan)?;
            assert_eq!(optimize(&context.state(), &plan)?, expected, "{query}");
        }
        Ok(())
    }
}
