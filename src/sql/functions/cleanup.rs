//! `nd_cleanup`

use std::sync::Arc;
use std::time::Duration;

use datafusion::catalog::{Session, TableProvider};

use super::arguments::Arguments;
use super::definition::{Definition, change};
use super::table_request::locate;
use crate::Result;
use crate::sql::help::Help;

const HELP: Help = Help {
    name: "nd_cleanup",
    syntax: "nd_cleanup(uri[, options])",
    description: "Removes the files that only old versions use. Returns bytes_removed, \
                  old_versions, version. Options: older_than (14 days by default), storage.",
    example: "SELECT * FROM nd_cleanup('data.lance', {'older_than': INTERVAL '7 days'})",
};

pub(super) const DEFINITION: Definition = Definition { help: HELP, call };

const DEFAULT_AGE: Duration = Duration::from_secs(14 * 24 * 3600);

fn call(mut arguments: Arguments, session: &dyn Session) -> Result<Arc<dyn TableProvider>> {
    let uri = arguments.text("uri")?;
    let mut options = arguments.options()?;
    let location = locate(uri, &mut options, session)?;
    let age = options.duration("older_than")?.unwrap_or(DEFAULT_AGE);
    options.finish()?;
    let columns = ["bytes_removed", "old_versions", "version"];
    Ok(change(&HELP, location, columns, move |table| async move {
        let done = table.cleanup_old_versions(age).await?;
        Ok([done.bytes_removed, done.old_versions, table.version()])
    }))
}
