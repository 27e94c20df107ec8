//! `nd_delete`

use std::sync::Arc;

use datafusion::catalog::{Session, TableProvider};

use super::arguments::Arguments;
use super::definition::{Definition, change};
use super::table_request::locate;
use crate::Result;
use crate::sql::help::Help;
use crate::sql::planner::planning_state;
use crate::sql::write::Where;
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
    let condition = Where::parse(Some(&predicate), planning_state(session)?)?;
    let delete = move |mut table: Table| {
        let condition = condition.clone();
        async move {
            let deleted = match condition.selector(&table)? {
                Some(selector) => table.delete_selected(selector).await?,
                None => 0,
            };
            Ok([deleted, table.version()])
        }
    };
    Ok(change(&HELP, location, ["deleted", "version"], delete))
}
