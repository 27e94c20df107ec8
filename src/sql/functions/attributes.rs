//! `nd_attributes`

use std::sync::Arc;

use datafusion::catalog::{Session, TableProvider};

use super::arguments::Arguments;
use super::definition::Definition;
use super::table_request::TableRequest;
use crate::Result;
use crate::sql::help::Help;
use crate::sql::providers::AttributesTable;

pub(super) const DEFINITION: Definition = Definition {
    help: Help {
        name: "nd_attributes",
        syntax: "nd_attributes(uri[, options])",
        description: "One row per attribute of each dataset: _dataset, _key, variable (NULL for a \
                      global one), name, value (as text). Options: version, tag, as_of, storage.",
        example: "SELECT _key, variable FROM nd_attributes('data.lance') \
                  WHERE name = 'standard_name' AND value = 'sea_water_temperature'",
    },
    call,
};

fn call(mut arguments: Arguments, session: &dyn Session) -> Result<Arc<dyn TableProvider>> {
    let uri = arguments.text("uri")?;
    let mut options = arguments.options()?;
    let request = TableRequest::by_path_or_name(uri, &mut options, session)?;
    options.finish()?;
    let (table, follow) = request.open_blocking()?;
    Ok(Arc::new(AttributesTable::new(table, follow)))
}
