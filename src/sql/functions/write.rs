//! `nd_write`

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::catalog::{Session, TableProvider};

use super::arguments::Arguments;
use super::definition::{Definition, counts_row, counts_schema};
use super::options::Options;
use super::table_request::locate;
use crate::Result;
use crate::sql::help::Help;
use crate::sql::physical_plan::Deferred;
use crate::sql::planner::{explain_in_plan, plan_query, planning_state};
use crate::sql::providers::DeferredTable;
use crate::sql::write::{check_columns, write_rows};
use crate::table::{ColumnOptions, WriteOptions};

pub(super) const DEFINITION: Definition = Definition {
    help: Help {
        name: "nd_write",
        syntax: "nd_write(uri, query[, mode][, options])",
        description: "Writes each row of the query as a dataset, in one version. Its columns are \
                      nd values and __global_attrs__. Returns written, version. Options: mode \
                      ('create', 'append' or 'overwrite'), replace_keys, stats, casting, \
                      column_defaults, column_options, target_fragment_bytes, write_parallelism, \
                      storage.",
        example: "SELECT * FROM nd_write('copy.lance', \
                  'SELECT * FROM nd_datasets(''data.lance'')', {'stats': true})",
    },
    call,
};

fn call(mut arguments: Arguments, session: &dyn Session) -> Result<Arc<dyn TableProvider>> {
    let uri = arguments.text("uri")?;
    let query = arguments.text("query")?;
    let (mode, mut options) = arguments.text_or_option("mode")?;
    let location = locate(uri, &mut options, session)?;
    let write = write_options(mode, &mut options)?;
    let replaces = options.flag("replace_keys")?.unwrap_or_default();
    options.finish()?;

    let state = planning_state(session)?;
    let source =
        location
            .session()
            .runtime()
            .block_on(plan_query("nd_write", state.clone(), query))?;
    check_columns(source.schema().as_arrow())?;
    Ok(Arc::new(DeferredTable(Deferred::change(
        "nd_write",
        &location.clone(),
        counts_schema(&["written", "version"]),
        Arc::new(move |_| {
            let sources = vec![source.clone()];
            let writing = write_rows(
                location.clone(),
                write.clone(),
                replaces,
                sources,
                state.clone(),
            );
            let source = source.clone();
            Box::pin(async move {
                let outcome = writing.await;
                let (written, table) = outcome.map_err(|error| explain_in_plan(&source, error))?;
                Ok(counts_row(&[written, table.version()]))
            })
        }),
    ))))
}

fn write_options(mode: Option<String>, options: &mut Options) -> Result<WriteOptions> {
    Ok(WriteOptions {
        mode: mode.as_deref().unwrap_or("create").parse()?,
        stats: options.flag("stats")?.unwrap_or_default(),
        casting: options.choice("casting")?.unwrap_or_default(),
        column_defaults: column_options(options.settings("column_defaults")?)?,
        column_options: options_by_column(options)?,
        target_fragment_bytes: options.count("target_fragment_bytes")?,
        write_parallelism: options.count("write_parallelism")?,
        ..WriteOptions::default()
    })
}

pub(super) fn options_by_column(options: &mut Options) -> Result<HashMap<String, ColumnOptions>> {
    let columns = options.named_settings("column_options")?.into_iter();
    let columns = columns.map(|(name, settings)| Ok((name, column_options(settings)?)));
    columns.collect()
}

pub(super) fn column_options(settings: HashMap<String, String>) -> Result<ColumnOptions> {
    let mut options = ColumnOptions::default();
    for (key, value) in settings {
        options.set(&key, &value)?;
    }
    Ok(options)
}
