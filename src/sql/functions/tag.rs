//! `nd_tag`

use std::sync::Arc;

use datafusion::catalog::{Session, TableProvider};

use super::arguments::Arguments;
use super::definition::{Definition, change};
use super::table_request::locate;
use super::when::When;
use crate::sql::help::Help;
use crate::table::Table;
use crate::{Error, Result};

const HELP: Help = Help {
    name: "nd_tag",
    syntax: "nd_tag(uri, tag[, version][, options])",
    description: "Names a version, by default the latest, and keeps it from clean-ups. Returns \
                  version. Options: version, storage.",
    example: "SELECT * FROM nd_tag('data.lance', 'paper')",
};

pub(super) const DEFINITION: Definition = Definition { help: HELP, call };

fn call(mut arguments: Arguments, session: &dyn Session) -> Result<Arc<dyn TableProvider>> {
    let uri = arguments.text("uri")?;
    let tag = arguments.text("tag")?;
    let when = arguments.optional_version("version")?;
    let mut options = arguments.options()?;
    let location = locate(uri, &mut options, session)?;
    let when = match (when, options.count("version")?) {
        (Some(_), Some(_)) => {
            return Err(Error::InvalidOption(
                "nd_tag: version is given twice".into(),
            ));
        }
        (when, version) => when.or(version.map(When::Version)),
    };
    options.finish()?;
    let name = move |latest: Table| {
        let (tag, when) = (tag.clone(), when.clone());
        async move {
            let table = When::choose(when.as_ref(), &latest).await?;
            table.tag(&tag).await?;
            Ok([table.version()])
        }
    };
    Ok(change(&HELP, location, ["version"], name))
}
