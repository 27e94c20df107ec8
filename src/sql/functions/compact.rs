//! `nd_compact`

use std::sync::Arc;

use datafusion::catalog::{Session, TableProvider};

use super::arguments::Arguments;
use super::definition::{Definition, change};
use super::table_request::locate;
use crate::Result;
use crate::sql::help::Help;
use crate::table::{CompactOptions, Table};

const HELP: Help = Help {
    name: "nd_compact",
    syntax: "nd_compact(uri[, options])",
    description: "Merges small fragments, splits large ones and drops deleted datasets. Returns \
                  fragments_removed, fragments_added, files_removed, files_added, version. \
                  Options: target_fragment_bytes, deleted_fraction, rewrite (encode every fragment \
                  anew), storage.",
    example: "SELECT * FROM nd_compact('data.lance', {'deleted_fraction': 0.05})",
};

pub(super) const DEFINITION: Definition = Definition { help: HELP, call };

const COLUMNS: [&str; 5] = [
    "fragments_removed",
    "fragments_added",
    "files_removed",
    "files_added",
    "version",
];

fn call(mut arguments: Arguments, session: &dyn Session) -> Result<Arc<dyn TableProvider>> {
    let uri = arguments.text("uri")?;
    let mut options = arguments.options()?;
    let location = locate(uri, &mut options, session)?;
    let target_fragment_bytes = options.count("target_fragment_bytes")?;
    let deleted_fraction = options.number("deleted_fraction")?;
    let rewrite = options.flag("rewrite")?.unwrap_or(false);
    options.finish()?;
    let compact = move |mut table: Table| async move {
        let limits = CompactOptions {
            target_fragment_bytes,
            deleted_fraction,
        };
        let done = match rewrite {
            true => table.rewrite(limits).await?,
            false => table.compact(limits).await?,
        };
        Ok([
            done.fragments_removed,
            done.fragments_added,
            done.files_removed,
            done.files_added,
            table.version(),
        ])
    };
    Ok(change(&HELP, location, COLUMNS, compact))
}
