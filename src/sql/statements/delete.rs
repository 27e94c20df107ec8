//! `DELETE FROM`

use std::sync::Arc;

use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, Result, not_impl_err, plan_err};
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, lit};

use super::Action;
use crate::Table;
use crate::sql::views::{DatasetsTable, row_selector};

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
    refuse_subqueries(&predicate)?;
    Ok(action_where(unnormalize_col(predicate), table))
}

pub(super) fn action_where(predicate: Expr, table: Table) -> Action {
    Arc::new(move |state| {
        let (predicate, table) = (predicate.clone(), table.clone());
        Box::pin(async move { delete_where(&mut table.latest().await?, predicate, &state).await })
    })
}

/// Deletes the datasets for which `predicate`, on the columns of the datasets view, is true.
pub(crate) async fn delete_where(
    table: &mut Table,
    predicate: Expr,
    session: &dyn Session,
) -> crate::Result<u64> {
    refuse_subqueries(&predicate)?;
    expect_condition(&predicate, table)?;
    let selector = row_selector(predicate, table, session)?;
    table.delete_selected(selector).await
}

fn expect_condition(predicate: &Expr, table: &Table) -> Result<()> {
    let schema = DFSchema::try_from(DatasetsTable::new(table.clone(), false).schema())?;
    match predicate.get_type(&schema) {
        Ok(found) if !found.is_null() && found != arrow::datatypes::DataType::Boolean => {
            plan_err!("the condition of a delete must be true or false, not {found}")
        }
        // A comparison on `.values` has no type until it is lowered.
        _ => Ok(()),
    }
}

fn refuse_subqueries(predicate: &Expr) -> Result<()> {
    let is_subquery = |expr: &Expr| {
        Ok(matches!(
            expr,
            Expr::Exists(_)
                | Expr::InSubquery(_)
                | Expr::ScalarSubquery(_)
                | Expr::SetComparison(_)
        ))
    };
    if predicate.exists(is_subquery)? {
        return not_impl_err!("DELETE with a subquery; run it first, and list its values in IN");
    }
    Ok(())
}
