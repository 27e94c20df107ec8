//! From a statement to a query that is ready to run.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::datasource::source_as_provider;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{self, DdlStatement, LogicalPlan};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::function_rewrite::ApplyFunctionRewrites;
use datafusion::prelude::SessionContext;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;

use super::json::project_nested_as_text;
use super::{Engine, Query, misread, narrow};
use crate::sql::deferred::DeferredTable;
use crate::sql::source::Snapshots;
use crate::sql::views::{self, DatasetsTable, HandsValuesOn, PointsTable};
use crate::{Error, Result};

pub(super) async fn plan(engine: &Engine, statement: Statement) -> Result<Query> {
    let mut state = engine.context.state();
    let names_tables = refresh_tables(&state, &statement).await?;
    if is_query(&statement) && !names_tables {
        state
            .config_mut()
            .set_extension(Arc::new(Snapshots::default()));
    }
    misread::check_statement(&statement)?;
    // A cluster builds its own views from the plan.
    let narrow = match engine.remote {
        None => narrow::plan(&state, &statement).await,
        Some(_) => None,
    };
    let mut plan = match narrow {
        Some(plan) => plan,
        None => plan_statement(&state, statement).await?,
    };
    misread::check_plan(&plan, &state)?;
    let mut changes = has_change(&plan)?;
    if changes && engine.remote.is_some() {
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
    }
    if let LogicalPlan::Ddl(_) | LogicalPlan::Statement(_) = plan {
        let context = match plan {
            // Its rows may be written later, when their files can no longer be checked.
            LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(_)) => {
                state.config_mut().set_extension(Arc::new(HandsValuesOn));
                &SessionContext::new_with_state(state)
            }
            _ => &engine.context,
        };
        (state, plan) = context.execute_logical_plan(plan).await?.into_parts();
        changes = has_change(&plan)?;
    }
    if changes {
        state.config_mut().set_extension(Arc::new(HandsValuesOn));
    }
    let remote = match &engine.remote {
        Some(remote) if scans(&plan, is_view)? => Some(Arc::clone(remote)),
        _ => None,
    };
    Query::new(state, with_text_for_csv(plan)?, remote, changes).await
}

/// DataFusion's logical plan, or its error with the reason why a variable is no column.
pub(crate) async fn plan_statement(
    state: &SessionState,
    statement: Statement,
) -> Result<LogicalPlan> {
    match state.statement_to_plan(statement.clone()).await {
        Ok(plan) => Ok(plan),
        Err(error) => Err(views::explain_missing_column(state, &statement, error)
            .await
            .into()),
    }
}

/// Whether running the plan would change a table or write a file.
pub(crate) fn has_change(plan: &LogicalPlan) -> Result<bool> {
    let writes =
        |plan: &LogicalPlan| Ok(matches!(plan, LogicalPlan::Dml(_) | LogicalPlan::Copy(_)));
    let is_change = |table: &dyn TableProvider| {
        let deferred = table.downcast_ref::<DeferredTable>();
        deferred.is_some_and(DeferredTable::is_change)
    };
    Ok(plan.exists(writes)? || scans(plan, is_change)?)
}

fn is_view(table: &dyn TableProvider) -> bool {
    table.is::<DatasetsTable>() || table.is::<PointsTable>()
}

fn scans(plan: &LogicalPlan, wanted: impl Fn(&dyn TableProvider) -> bool) -> Result<bool> {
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

fn is_query(statement: &Statement) -> bool {
    matches!(statement, Statement::Statement(inner) if matches!(**inner, ast::Statement::Query(_)))
}

/// Whether the session keeps the plan to run it later.
fn is_kept(plan: &LogicalPlan) -> bool {
    matches!(
        plan,
        LogicalPlan::Ddl(DdlStatement::CreateView(_))
            | LogicalPlan::Statement(logical_expr::Statement::Prepare(_))
    )
}

/// A provider's columns are fixed, so each table that the statement names and that follows the
/// latest version gets a new one when there is a newer version. Returns whether it names any table.
async fn refresh_tables(state: &SessionState, statement: &Statement) -> Result<bool> {
    // A table that has vanished can still be dropped or declared anew.
    let reads = match statement {
        Statement::CreateExternalTable(_) => false,
        Statement::Statement(inner) => !matches!(**inner, ast::Statement::Drop { .. }),
        _ => true,
    };
    let mut names_tables = false;
    for reference in state.resolve_table_references(statement)? {
        let name = reference.table().to_owned();
        let Ok(schema) = state.schema_for_ref(reference) else {
            continue;
        };
        if !reads || !schema.table_exist(&name) {
            continue;
        }
        names_tables = true;
        if let Some(provider) = schema.table(&name).await?
            && let Some(newer) = refreshed(provider.as_ref()).await?
        {
            narrow::replace(schema.as_ref(), &name, newer)?;
        }
    }
    Ok(names_tables)
}

async fn refreshed(provider: &dyn TableProvider) -> Result<Option<Arc<dyn TableProvider>>> {
    let points = provider.downcast_ref::<PointsTable>();
    let table = match (provider.downcast_ref::<DatasetsTable>(), points) {
        (Some(view), _) if view.follows_latest() => view.table(),
        (_, Some(view)) if view.follows_latest() => view.table(),
        _ => return Ok(None),
    };
    let latest = table.latest().await?;
    if latest.version() == table.version() && latest.schema() == table.schema() {
        return Ok(None);
    }
    Ok(Some(match points {
        Some(view) => Arc::new(PointsTable::new(latest, true, view.options().clone()).await?),
        None => Arc::new(DatasetsTable::new(latest, true)),
    }))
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
