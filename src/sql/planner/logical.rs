//! Plans a statement, and tells what the plan does.

use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::datasource::source_as_provider;
use datafusion::execution::SessionState;
use datafusion::execution::context::SQLOptions;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::Statement;

use super::mistakes::explain_planning_error;
use super::parse::parse_query;
use crate::sql::corrections::{plan_with_distinct_casts, with_counted_copies};
use crate::sql::providers::DeferredTable;
use crate::{Error, Result};

/// The session in which a function plans its own query or predicate.
pub(crate) fn planning_state(session: &dyn Session) -> Result<SessionState> {
    let state = session.as_any().downcast_ref::<SessionState>().cloned();
    state.ok_or_else(|| Error::Query("a change needs DataFusion's own kind of session".into()))
}

/// DataFusion's logical plan, or its error with a hint.
pub(crate) async fn plan_statement(
    state: &SessionState,
    statement: &Statement,
) -> Result<LogicalPlan> {
    match plan_with_distinct_casts(state, statement).await {
        Ok(plan) => Ok(with_counted_copies(plan)?),
        Err(error) => Err(explain_planning_error(state, statement, error).await),
    }
}

/// The plan of the query that `function` takes as text.
pub(crate) async fn plan_query(
    function: &str,
    state: SessionState,
    query: String,
) -> Result<LogicalPlan> {
    let plan = plan_statement(&state, &parse_query(&query, &state)?).await?;
    let read_only = SQLOptions::new()
        .with_allow_ddl(false)
        .with_allow_dml(false)
        .with_allow_statements(false);
    if read_only.verify_plan(&plan).is_err() || has_change(&plan)? {
        return Err(Error::InvalidArgument(format!(
            "{function}: the query must be a SELECT that changes nothing"
        )));
    }
    Ok(plan)
}

/// Whether running the plan would change a table or write a file.
pub(crate) fn has_change(plan: &LogicalPlan) -> Result<bool> {
    let writes =
        |plan: &LogicalPlan| Ok(matches!(plan, LogicalPlan::Dml(_) | LogicalPlan::Copy(_)));
    let is_change = |table: &dyn TableProvider| {
        let deferred = table.downcast_ref::<DeferredTable>();
        deferred.is_some_and(|table| table.0.is_change())
    };
    Ok(plan.exists(writes)? || scans(plan, is_change)?)
}

pub(crate) fn scans(
    plan: &LogicalPlan,
    wanted: impl Fn(&dyn TableProvider) -> bool,
) -> Result<bool> {
    let end = plan.apply_with_subqueries(|plan| {
        Ok(match plan {
            LogicalPlan::TableScan(scan)
                if source_as_provider(&scan.source).is_ok_and(|table| wanted(table.as_ref())) =>
            {
                TreeNodeRecursion::Stop
            }
            _ => TreeNodeRecursion::Continue,
        })
    })?;
    Ok(end == TreeNodeRecursion::Stop)
}
