//! `nd_datasets`

use std::sync::Arc;

use datafusion::catalog::{Session, TableProvider};

use super::{Arguments, Definition};
use crate::Result;
use crate::sql::help::Help;
use crate::sql::named::Named;
use crate::sql::source::Source;
use crate::sql::views::DatasetsTable;

pub(super) const DEFINITION: Definition = Definition {
    help: Help {
        name: "nd_datasets",
        syntax: "nd_datasets(uri[, options])",
        description: "One row per dataset, with a column per variable and __global_attrs__. \
                      Options: version, as_of, storage.",
        example: "SELECT nd_mean(TEMP) FROM nd_datasets('data.lance') WHERE TEMP.values > 28",
    },
    call,
};

fn call(mut arguments: Arguments, session: &dyn Session) -> Result<Arc<dyn TableProvider>> {
    let uri = arguments.text("uri")?;
    let mut options = arguments.options()?;
    let source = Source::new(uri, &mut options, session)?;
    options.finish()?;
    let (table, follow) = source.open_blocking()?;
    let named: Arc<Named> = session.config().get_extension().unwrap_or_default();
    Ok(Arc::new(DatasetsTable::narrowed(table, follow, &named)))
}
