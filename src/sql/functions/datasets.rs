//! `nd_datasets`

use std::sync::Arc;

use datafusion::catalog::{Session, TableProvider};

use super::arguments::Arguments;
use super::definition::Definition;
use super::table_request::TableRequest;
use crate::Result;
use crate::sql::help::Help;
use crate::sql::providers::{DatasetsTable, UsedNames};

pub(super) const DEFINITION: Definition = Definition {
    help: Help {
        name: "nd_datasets",
        syntax: "nd_datasets(uri[, options])",
        description: "One row per dataset, with a column per variable and __global_attrs__. \
                      Options: version, tag, as_of, storage.",
        example: "SELECT nd_mean(TEMP) FROM nd_datasets('data.lance') WHERE TEMP.values > 28",
    },
    call,
};

fn call(mut arguments: Arguments, session: &dyn Session) -> Result<Arc<dyn TableProvider>> {
    let uri = arguments.text("uri")?;
    let mut options = arguments.options()?;
    let request = TableRequest::by_path_or_name(uri, &mut options, session)?;
    options.finish()?;
    let (table, follow) = request.open_blocking()?;
    let used: Arc<UsedNames> = session.config().get_extension().unwrap_or_default();
    Ok(Arc::new(DatasetsTable::with_variables(
        table, follow, &used,
    )))
}
