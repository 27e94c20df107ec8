//! `nd_copy`

use std::sync::Arc;

use datafusion::catalog::{Session, TableProvider};

use super::arguments::Arguments;
use super::definition::{Definition, counts_row, counts_schema};
use super::table_request::{TableRequest, with_storage};
use crate::Result;
use crate::sql::help::Help;
use crate::sql::physical_plan::Deferred;
use crate::sql::planner::planning_state;
use crate::sql::providers::DeferredTable;
use crate::sql::write::Where;

const HELP: Help = Help {
    name: "nd_copy",
    syntax: "nd_copy(uri, target[, where][, options])",
    description: "Makes a new table of the datasets, with their keys, sources and original types. \
                  where is a WHERE condition on nd_datasets. Returns written, version. Options: \
                  where, version, tag, as_of, storage, target_storage.",
    example: "SELECT * FROM nd_copy('data.lance', 'warm.lance', 'TEMP.values > 20')",
};

pub(super) const DEFINITION: Definition = Definition { help: HELP, call };

fn call(mut arguments: Arguments, session: &dyn Session) -> Result<Arc<dyn TableProvider>> {
    let uri = arguments.text("uri")?;
    let target = arguments.text("target")?;
    let (condition, mut options) = arguments.text_or_option("where")?;
    let request = TableRequest::by_path_or_name(uri, &mut options, session)?;
    let inherits = !options.has("target_storage");
    let mut storage = options.settings("target_storage")?;
    if inherits {
        storage.clone_from(request.location().storage_options());
    }
    let target = with_storage(target, storage, session);
    options.finish()?;
    let condition = Where::parse(condition.as_deref(), planning_state(session)?)?;
    Ok(Arc::new(DeferredTable(Deferred::change(
        HELP.name,
        &target.clone(),
        counts_schema(&["written", "version"]),
        Arc::new(move |_| {
            let (request, target, condition) = (request.clone(), target.clone(), condition.clone());
            Box::pin(async move {
                let (table, _) = request.open().await?;
                let copy = table.copy(target, &condition.selector(&table)?).await?;
                Ok(counts_row(&[copy.count_rows(), copy.version()]))
            })
        }),
    ))))
}
