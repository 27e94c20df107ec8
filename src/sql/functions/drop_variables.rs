//! `nd_drop_variables`

use std::sync::Arc;

use datafusion::catalog::{Session, TableProvider};

use super::arguments::Arguments;
use super::definition::{Definition, change};
use super::table_request::locate;
use crate::Result;
use crate::sql::help::Help;
use crate::table::Table;

const HELP: Help = Help {
    name: "nd_drop_variables",
    syntax: "nd_drop_variables(uri, variables[, options])",
    description: "Removes a variable, or a list of them, from all datasets. Returns edited, \
                  version. Options: storage.",
    example: "SELECT * FROM nd_drop_variables('data.lance', ['depth'])",
};

pub(super) const DEFINITION: Definition = Definition { help: HELP, call };

fn call(mut arguments: Arguments, session: &dyn Session) -> Result<Arc<dyn TableProvider>> {
    let uri = arguments.text("uri")?;
    let variables = arguments.texts("variables")?;
    let mut options = arguments.options()?;
    let location = locate(uri, &mut options, session)?;
    options.finish()?;
    let edit = move |mut table: Table| {
        let variables = variables.clone();
        async move { Ok([table.drop_variables(&variables).await?, table.version()]) }
    };
    Ok(change(&HELP, location, ["edited", "version"], edit))
}
