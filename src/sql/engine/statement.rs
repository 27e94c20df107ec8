//! From a statement to a query that is ready to run.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{self, DdlStatement, LogicalPlan};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::function_rewrite::ApplyFunctionRewrites;
use datafusion::prelude::SessionContext;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;

use super::json::project_nested_as_text;
use super::meaning::with_attributes_in_file;
use super::named_uris::named_uris;
use super::overlay::with_current_views;
use super::query::{Query, Remote};
use crate::sql::corrections::{
    TIME_UNITS, prepare_as_written, refuse_ignored_clauses, refuse_ignored_conditions,
    with_counted_copies,
};
use crate::sql::functions::Snapshots;
use crate::sql::planner::{
    comparisons_of_arrays, explain_error, explain_failed_aggregate, has_change, plan_statement,
    scans,
};
use crate::sql::providers::{
    AttributesTable, DatasetsTable, HandsValuesOn, PointsTable, UsedNames,
};
use crate::sql::write::warn;
use crate::{Error, Result};

pub(super) async fn plan(
    context: &SessionContext,
    remote: Option<&Remote>,
    statement: Statement,
) -> Result<Query> {
    let mut state = context.state();
    let query = as_query(&statement);
    refuse_ignored_clauses(&statement)?;
    let mut needs_overlay = true;
    if let Some(query) = query
        && !names_tables(&state, &statement)?
    {
        let snapshots = Arc::new(Snapshots::default());
        for uri in named_uris(query) {
            snapshots.open_ahead(uri, &state).await?;
        }
        state.config_mut().set_extension(snapshots);
        needs_overlay = false;
    }
    // A cluster builds its own views from the plan.
    let used = query
        .filter(|_| remote.is_none())
        .and_then(UsedNames::in_query);
    let plan = logical_plan(&mut state, &statement, used, needs_overlay).await?;
    let warnings = comparisons_of_arrays(&plan);
    match prepare(context, state, remote, plan).await {
        Ok(query) => {
            warnings
                .into_iter()
                .for_each(|it| warn(&context.state(), it));
            Ok(query)
        }
        // The types in a condition are checked only now.
        Err(error) => {
            let state = with_current_views(&context.state(), &statement, None)?;
            Err(explain_error(&state, &statement, error).await)
        }
    }
}

async fn prepare(
    context: &SessionContext,
    mut state: SessionState,
    remote: Option<&Remote>,
    mut plan: LogicalPlan,
) -> Result<Query> {
    refuse_ignored_conditions(&plan, &state)?;
    let mut changes = has_change(&plan)?;
    if changes && remote.is_some() {
        return Err(Error::InvalidArgument(
            "a cluster retries tasks, so it runs no statement that changes or writes anything; \
             run this one without the cluster"
                .into(),
        ));
    }
    if changes && is_kept(&plan) {
        return Err(Error::InvalidArgument(
            "a change acts once, so it cannot be part of a view or a prepared statement".into(),
        ));
    }
    if let LogicalPlan::Ddl(DdlStatement::CreateView(_)) = plan {
        // DataFusion checks the types of a view without the rewrites that make them right.
        let rewrites = ApplyFunctionRewrites::new(state.analyzer().function_rewrites().to_vec());
        plan = rewrites.analyze(plan, state.config_options())?;
        plan = TIME_UNITS.analyze(plan, state.config_options())?;
    }
    if let LogicalPlan::Ddl(_) | LogicalPlan::Statement(_) = plan {
        let context = match plan {
            // Its rows may be written later, when their files can no longer be checked.
            LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(_)) => {
                state.config_mut().set_extension(Arc::new(HandsValuesOn));
                &SessionContext::new_with_state(state)
            }
            _ => context,
        };
        let outcome = match plan {
            LogicalPlan::Statement(logical_expr::Statement::Prepare(_)) => {
                prepare_as_written(context, plan.clone()).await
            }
            _ => context.execute_logical_plan(plan.clone()).await,
        };
        (state, plan) = outcome
            .map_err(|error| explain_failed_aggregate(&plan, error))?
            .into_parts();
        changes = has_change(&plan)?;
    }
    if changes {
        state.config_mut().set_extension(Arc::new(HandsValuesOn));
    }
    let remote = match remote {
        Some(remote) if scans(&plan, is_view)? => Some(Arc::clone(remote)),
        _ => None,
    };
    let plan = with_attributes_in_file(with_text_for_csv(plan)?).await?;
    Query::new(state, plan, remote, changes).await
}

/// Only a statement that names a registered table `needs_overlay`, which takes a copy of `state`.
async fn logical_plan(
    state: &mut SessionState,
    statement: &Statement,
    used: Option<UsedNames>,
    needs_overlay: bool,
) -> Result<LogicalPlan> {
    if let Some(used) = used {
        let planned = if needs_overlay {
            let state = with_current_views(state, statement, Some(used))?;
            state.statement_to_plan(statement.clone()).await
        } else {
            state.config_mut().set_extension(Arc::new(used));
            let planned = state.statement_to_plan(statement.clone()).await;
            let all = UsedNames::default();
            state.config_mut().set_extension(Arc::new(all));
            planned
        };
        match planned.map_err(Error::from) {
            Ok(plan) => return Ok(with_counted_copies(plan)?),
            Err(error @ Error::Storage(_)) => return Err(error),
            // The whole views give a better error: it can name the columns that there are.
            Err(_) => {}
        }
    }
    plan_statement(&with_current_views(state, statement, None)?, statement).await
}

fn as_query(statement: &Statement) -> Option<&ast::Query> {
    match statement {
        Statement::Statement(inner) if let ast::Statement::Query(query) = &**inner => Some(query),
        _ => None,
    }
}

/// Whether the statement names a registered table.
fn names_tables(state: &SessionState, statement: &Statement) -> Result<bool> {
    let mut references = state.resolve_table_references(statement)?.into_iter();
    Ok(references.any(|reference| {
        let schema = state.schema_for_ref(reference.clone());
        schema.is_ok_and(|schema| schema.table_exist(reference.table()))
    }))
}

fn is_view(table: &dyn TableProvider) -> bool {
    table.is::<DatasetsTable>() || table.is::<PointsTable>() || table.is::<AttributesTable>()
}

/// Whether the session keeps the plan to run it later.
fn is_kept(plan: &LogicalPlan) -> bool {
    matches!(
        plan,
        LogicalPlan::Ddl(DdlStatement::CreateView(_))
            | LogicalPlan::Statement(logical_expr::Statement::Prepare(_))
    )
}

fn with_text_for_csv(plan: LogicalPlan) -> Result<LogicalPlan> {
    if !matches!(plan, LogicalPlan::Copy(_) | LogicalPlan::Analyze(_)) {
        return Ok(plan);
    }
    let plan = plan.transform_down(|plan| match plan {
        LogicalPlan::Copy(mut copy) if copy.file_type.get_ext() == "csv" => {
            copy.input = Arc::new(project_nested_as_text(Arc::unwrap_or_clone(copy.input))?);
            Ok(Transformed::yes(LogicalPlan::Copy(copy)))
        }
        other => Ok(Transformed::no(other)),
    })?;
    Ok(plan.data)
}
