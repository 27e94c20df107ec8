//! `DELETE FROM`

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result, not_impl_err};
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{Expr, LogicalPlan, lit};

use super::action::Action;
use crate::sql::write::{delete_where, refuse_subqueries};
use crate::table::Table;

pub(super) fn action(input: &LogicalPlan, table: Table) -> Result<Action> {
    let is_bare = |plan: &LogicalPlan| matches!(plan, LogicalPlan::TableScan(scan) if scan.filters.is_empty() && scan.fetch.is_none());
    let predicate = match input {
        plan if is_bare(plan) => lit(true),
        LogicalPlan::Filter(filter) if is_bare(&filter.input) => filter.predicate.clone(),
        LogicalPlan::Limit(_) => {
            return not_impl_err!("DELETE with LIMIT; say in WHERE which datasets to delete");
        }
        _ => return not_impl_err!("DELETE of anything but one table with a WHERE condition"),
    };
    let predicate = predicate.transform_up(fold_empty_in)?.data;
    refuse_subqueries(&predicate)?;
    Ok(action_where(unnormalize_col(predicate), table))
}

pub(super) fn action_where(predicate: Expr, table: Table) -> Action {
    Arc::new(move |state| {
        let (predicate, table) = (predicate.clone(), table.clone());
        Box::pin(async move { delete_where(&mut table.latest().await?, predicate, &state).await })
    })
}

/// An empty list as the parameter after `IN` is bound as `SELECT NULL WHERE FALSE`.
fn fold_empty_in(expr: Expr) -> Result<Transformed<Expr>> {
    if let Expr::InSubquery(test) = &expr
        && let LogicalPlan::Projection(select) = test.subquery.subquery.as_ref()
        && let LogicalPlan::Filter(filter) = select.input.as_ref()
        && filter.predicate == lit(false)
    {
        return Ok(Transformed::yes(lit(test.negated)));
    }
    Ok(Transformed::no(expr))
}
