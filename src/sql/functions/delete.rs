//! `nd_delete`

use std::sync::Arc;

use datafusion::catalog::{Session, TableProvider};
use datafusion::common::DFSchema;
use datafusion::sql::sqlparser::ast::ExprWithAlias;

use super::arguments::Arguments;
use super::definition::{Definition, change};
use super::table_request::locate;
use crate::Result;
use crate::sql::help::Help;
use crate::sql::planner::{explain_in_condition, parse_predicate, planning_state};
use crate::sql::providers::DatasetsTable;
use crate::sql::write::delete_where;
use crate::table::Table;

const HELP: Help = Help {
    name: "nd_delete",
    syntax: "nd_delete(uri, predicate[, options])",
    description: "Deletes the datasets for which the predicate, a WHERE condition on nd_datasets, \
                  is true. Returns deleted, version. Options: storage.",
    example: "SELECT * FROM nd_delete('data.lance', 'TEMP.values > 40')",
};

pub(super) const DEFINITION: Definition = Definition { help: HELP, call };

fn call(mut arguments: Arguments, session: &dyn Session) -> Result<Arc<dyn TableProvider>> {
    let uri = arguments.text("uri")?;
    let predicate = arguments.text("predicate")?;
    let mut options = arguments.options()?;
    let location = locate(uri, &mut options, session)?;
    options.finish()?;
    let state = Arc::new(planning_state(session)?);
    let predicate = Arc::new(parse_predicate(&predicate, &state)?);
    let delete = move |mut table: Table| {
        let (state, predicate) = (Arc::clone(&state), Arc::clone(&predicate));
        async move {
            let schema = DFSchema::try_from(DatasetsTable::new(table.clone(), false).schema())?;
            let explain = |error| explain_in_condition(&state, &schema, &predicate, error);
            let syntax = ExprWithAlias {
                expr: predicate.as_ref().clone(),
                alias: None,
            };
            let planned = state.create_logical_expr_from_sql_expr(syntax, &schema);
            let planned = planned.map_err(|error| explain(error.into()))?;
            let deleted = delete_where(&mut table, planned, state.as_ref()).await;
            Ok([deleted.map_err(explain)?, table.version()])
        }
    };
    Ok(change(&HELP, location, ["deleted", "version"], delete))
}
