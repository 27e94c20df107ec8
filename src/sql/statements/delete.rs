//! `DELETE FROM`

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result, not_impl_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{EmptyRelation, Expr, Filter, LogicalPlan, lit};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;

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

/// Deletes the datasets for which `predicate`, on the columns of the datasets view, is true.
pub(crate) async fn delete_where(
    table: &mut Table,
    predicate: Expr,
    state: &SessionState,
) -> crate::Result<u64> {
    refuse_subqueries(&predicate)?;
    let selector = row_selector(prepare(predicate, table, state)?, table, state)?;
    table.delete_selected(selector).await
}

/// Does to a predicate what planning does in a query. Functions such as `now` and `coalesce`
/// cannot run until they are simplified.
fn prepare(predicate: Expr, table: &Table, state: &SessionState) -> Result<Expr> {
    let view = DatasetsTable::new(table.clone(), false);
    let schema = Arc::new(DFSchema::try_from(view.schema())?);
    let rows = LogicalPlan::EmptyRelation(EmptyRelation {
        produce_one_row: false,
        schema: Arc::clone(&schema),
    });
    let filter = LogicalPlan::Filter(Filter::try_new(predicate, Arc::new(rows))?);
    let config = state.config_options();
    let analyzed = state
        .analyzer()
        .execute_and_check(filter, config, |_, _| {})?;
    let LogicalPlan::Filter(filter) = analyzed else {
        return not_impl_err!("DELETE in a session whose analyzer replaces filters");
    };
    let context = SimplifyContext::builder()
        .with_schema(schema)
        .with_config_options(Arc::clone(config))
        .with_query_execution_start_time(state.execution_props().query_execution_start_time);
    ExprSimplifier::new(context.build()).simplify(filter.predicate)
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
