//! `nd_restore`

use std::sync::Arc;

use datafusion::catalog::{Session, TableProvider};

use super::arguments::Arguments;
use super::definition::{Definition, change};
use super::table_request::locate;
use super::when::When;
use crate::Result;
use crate::sql::help::Help;
use crate::table::Table;

const HELP: Help = Help {
    name: "nd_restore",
    syntax: "nd_restore(uri, version[, options])",
    description: "Commits an earlier version, given by number or tag, again as the latest. \
                  Returns datasets, version. Options: storage.",
    example: "SELECT * FROM nd_restore('data.lance', 1)",
};

pub(super) const DEFINITION: Definition = Definition { help: HELP, call };

fn call(mut arguments: Arguments, session: &dyn Session) -> Result<Arc<dyn TableProvider>> {
    let uri = arguments.text("uri")?;
    let when = arguments.version("version")?;
    let mut options = arguments.options()?;
    let location = locate(uri, &mut options, session)?;
    options.finish()?;
    let restore = move |mut table: Table| {
        let when = when.clone();
        async move {
            let version = match when {
                When::Version(version) => version,
                other => When::choose(Some(&other), &table).await?.version(),
            };
            table.restore(version).await?;
            Ok([table.count_rows(), table.version()])
        }
    };
    Ok(change(&HELP, location, ["datasets", "version"], restore))
}
