//! `nd_changes`

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use arrow::datatypes::{DataType, Field};
use datafusion::catalog::{Session, TableProvider};

use super::arguments::Arguments;
use super::definition::{Definition, listing_of};
use super::when::When;
use crate::sql::help::Help;
use crate::table::Table;
use crate::{Error, Result};

const HELP: Help = Help {
    name: "nd_changes",
    syntax: "nd_changes(uri, since[, until][, options])",
    description: "One row per dataset that differs between two versions, each given by number or \
                  tag: _key, change ('added', 'replaced' or 'deleted'). All datasets need keys. \
                  Options: version, tag, as_of (in place of until), storage.",
    example: "SELECT * FROM nd_changes('archive.lance', 1)",
};

pub(super) const DEFINITION: Definition = Definition { help: HELP, call };

fn call(mut arguments: Arguments, session: &dyn Session) -> Result<Arc<dyn TableProvider>> {
    let uri = arguments.text("uri")?;
    let since = arguments.version("since")?;
    let until = arguments.optional_version("until")?;
    let fields = ["_key", "change"].map(|name| Field::new(name, DataType::Utf8, false));
    let list = move |table| list(table, since.clone(), until.clone());
    listing_of(&HELP, uri, arguments, session, fields.into(), list)
}

async fn list(table: Table, since: When, until: Option<When>) -> Result<Vec<ArrayRef>> {
    if until.is_some() && table.is_checkout() {
        let message = "nd_changes: until is given, but an option or a checkout pins the table too";
        return Err(Error::InvalidOption(message.into()));
    }
    let since = When::choose(Some(&since), &table).await?;
    let until = When::choose(until.as_ref(), &table).await?;
    let (keys, changes): (Vec<_>, Vec<_>) = until.changes_since(&since).await?.into_iter().unzip();
    Ok(vec![
        Arc::new(StringArray::from(keys)),
        Arc::new(StringArray::from(changes)),
    ])
}
