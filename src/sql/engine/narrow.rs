//! Plans a query against views that have only the variables which it names.

use std::sync::Arc;

use datafusion::catalog::{SchemaProvider, TableProvider};
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;

use crate::Result;
use crate::sql::named::Named;
use crate::sql::views::{DatasetsTable, PointsTable};

/// `None` leaves the statement, and any error in it, to the usual planning.
pub(super) async fn plan(state: &SessionState, statement: &Statement) -> Option<LogicalPlan> {
    let Statement::Statement(inner) = statement else {
        return None;
    };
    let ast::Statement::Query(query) = inner.as_ref() else {
        return None;
    };
    let named = Arc::new(Named::in_query(query)?);
    let mut swaps = Vec::new();
    for reference in state.resolve_table_references(statement).ok()? {
        // That schema lists the columns of the other tables.
        if reference.schema() == Some("information_schema") {
            return None;
        }
        let name = reference.table().to_owned();
        let schema = state.schema_for_ref(reference).ok()?;
        if schema.table_exist(&name)
            && let Some(whole) = schema.table(&name).await.ok()?
            && let Some(narrow) = narrowed(whole.as_ref(), &named).await.ok()?
        {
            swaps.push((
                Swap {
                    schema,
                    name,
                    whole,
                },
                narrow,
            ));
        }
    }
    for (swap, narrow) in &swaps {
        replace(swap.schema.as_ref(), &swap.name, Arc::clone(narrow)).ok()?;
    }
    let mut state = state.clone();
    state.config_mut().set_extension(named);
    state.statement_to_plan(statement.clone()).await.ok()
}

async fn narrowed(
    view: &dyn TableProvider,
    named: &Named,
) -> Result<Option<Arc<dyn TableProvider>>> {
    if let Some(view) = view.downcast_ref::<PointsTable>() {
        let (table, options) = (view.table().clone(), view.options().clone());
        let narrow = PointsTable::narrowed(table, view.follows_latest(), options, named);
        return Ok(Some(Arc::new(narrow.await?)));
    }
    Ok(view.downcast_ref::<DatasetsTable>().map(|view| {
        Arc::new(DatasetsTable::narrowed(
            view.table().clone(),
            view.follows_latest(),
            named,
        )) as _
    }))
}

/// Registers `provider` in place of the table `name`.
pub(super) fn replace(
    schema: &dyn SchemaProvider,
    name: &str,
    provider: Arc<dyn TableProvider>,
) -> Result<()> {
    schema.deregister_table(name)?;
    schema.register_table(name.into(), provider)?;
    Ok(())
}

/// Puts a registered view back, also if the planning is cancelled.
struct Swap {
    schema: Arc<dyn SchemaProvider>,
    name: String,
    whole: Arc<dyn TableProvider>,
}

impl Drop for Swap {
    fn drop(&mut self) {
        let _ = replace(self.schema.as_ref(), &self.name, Arc::clone(&self.whole));
    }
}
