//! A window function reaches an executor without its `FILTER` and, unless it is an aggregate,
//! without `IGNORE NULLS`. It would give other numbers, so it is refused.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, not_impl_err};
use datafusion::logical_expr::expr::{NullTreatment, WindowFunction};
use datafusion::logical_expr::{Expr, LogicalPlan, WindowFunctionDefinition};

pub(in crate::cluster) fn refuse_lost_window_clauses(plan: &LogicalPlan) -> Result<()> {
    let check = |expr: &Expr| match expr {
        Expr::WindowFunction(window) if let Some(clause) = lost_clause(window) => not_impl_err!(
            "a cluster cannot run the window function {} with {clause}; \
             run this query without the cluster",
            window.fun.name()
        ),
        _ => Ok(TreeNodeRecursion::Continue),
    };
    plan.apply(|node| node.apply_expressions(|expr| expr.apply(check)))
        .map(drop)
}

fn lost_clause(window: &WindowFunction) -> Option<&'static str> {
    let ignores_nulls = window.params.null_treatment == Some(NullTreatment::IgnoreNulls);
    match window.fun {
        _ if window.params.filter.is_some() => Some("FILTER"),
        WindowFunctionDefinition::WindowUDF(_) if ignores_nulls => Some("IGNORE NULLS"),
        _ => None,
    }
}
