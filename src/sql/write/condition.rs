//! The datasets that match a condition on the datasets view, as `DELETE` and the edits take it.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result, not_impl_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{EmptyRelation, Expr, Filter, LogicalPlan};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::sql::sqlparser::ast::{self, ExprWithAlias};

use crate::sql::corrections::is_subquery;
use crate::sql::physical_plan::Pushdown;
use crate::sql::planner::{explain_in_condition, parse_predicate};
use crate::sql::providers::DatasetsTable;
use crate::sql::rules::lower;
use crate::table::scan::RowSelector;
use crate::table::{Selector, Table};

/// A condition that was given as text, or none.
#[derive(Clone)]
pub(crate) struct Where(Arc<(Option<ast::Expr>, SessionState)>);

impl Where {
    pub(crate) fn parse(text: Option<&str>, state: SessionState) -> crate::Result<Self> {
        let syntax = text.map(|text| parse_predicate(text, &state)).transpose()?;
        Ok(Self(Arc::new((syntax, state))))
    }

    /// What it means in `table`.
    pub(crate) fn selector(&self, table: &Table) -> crate::Result<Selector> {
        let (Some(syntax), state) = self.0.as_ref() else {
            return Ok(None);
        };
        let schema = DFSchema::try_from(DatasetsTable::new(table.clone(), false).schema())?;
        let (expr, alias) = (syntax.clone(), None);
        let planned =
            state.create_logical_expr_from_sql_expr(ExprWithAlias { expr, alias }, &schema);
        let selector = planned
            .map_err(Into::into)
            .and_then(|it| selector(it, table, state));
        (selector.map(Some)).map_err(|error| explain_in_condition(state, &schema, syntax, error))
    }
}

/// Deletes the datasets for which `predicate`, on the columns of the datasets view, is true.
pub(crate) async fn delete_where(
    table: &mut Table,
    predicate: Expr,
    state: &SessionState,
) -> crate::Result<u64> {
    table
        .delete_selected(selector(predicate, table, state)?)
        .await
}

fn selector(
    predicate: Expr,
    table: &Table,
    state: &SessionState,
) -> crate::Result<Arc<dyn RowSelector>> {
    refuse_subqueries(&predicate)?;
    row_selector(prepare(predicate, table, state)?, table, state)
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

pub(crate) fn refuse_subqueries(predicate: &Expr) -> Result<()> {
    if predicate.exists(|it| Ok(is_subquery(it)))? {
        return not_impl_err!(
            "a where or DELETE with a subquery; run it first, and list its values in IN"
        );
    }
    Ok(())
}

/// Selects the datasets for which `predicate`, over the datasets view of `table`, is true.
fn row_selector(
    predicate: Expr,
    table: &Table,
    state: &SessionState,
) -> crate::Result<Arc<dyn RowSelector>> {
    let view = DatasetsTable::new(table.clone(), false);
    let schema = DFSchema::try_from(view.schema())?;
    let predicate = unnormalize_col(predicate).transform_up(|expr| {
        Ok(lower(&expr, &schema).map_or(Transformed::no(expr), Transformed::yes))
    });
    let scan = view.filtered(view.versions.defining.clone(), vec![predicate?.data])?;
    Ok(Pushdown::new(&scan, state.execution_props())?.selection)
}
