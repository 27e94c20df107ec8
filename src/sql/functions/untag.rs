//! `nd_untag`

use std::sync::Arc;

use datafusion::catalog::{Session, TableProvider};

use super::arguments::Arguments;
use super::definition::{Definition, change};
use super::table_request::locate;
use crate::Result;
use crate::sql::help::Help;
use crate::table::Table;

const HELP: Help = Help {
    name: "nd_untag",
    syntax: "nd_untag(uri, tag[, options])",
    description: "Removes a tag, so that a clean-up may remove its version. Returns version. \
                  Options: storage.",
    example: "SELECT * FROM nd_tag('data.lance', 'draft'); SELECT * FROM nd_untag('data.lance', 'draft')",
};

pub(super) const DEFINITION: Definition = Definition { help: HELP, call };

fn call(mut arguments: Arguments, session: &dyn Session) -> Result<Arc<dyn TableProvider>> {
    let uri = arguments.text("uri")?;
    let tag = arguments.text("tag")?;
    let mut options = arguments.options()?;
    let location = locate(uri, &mut options, session)?;
    options.finish()?;
    let untag = move |table: Table| {
        let tag = tag.clone();
        async move { Ok([table.untag(&tag).await?]) }
    };
    Ok(change(&HELP, location, ["version"], untag))
}
