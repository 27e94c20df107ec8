//! The shell's state, and how it runs a script.

use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::SessionContext;
use datafusion::sql::parser::Statement;
use datafusion_cli::catalog::DynamicObjectStoreCatalog;
use datafusion_cli::exec::exec_from_commands;
use datafusion_cli::print_options::PrintOptions;
use futures::FutureExt;

use super::args::Args;
use super::output;
use crate::sql::DatasetsTable;
use crate::sql::corrections::WriteFailure;
use crate::sql::engine::{Engine, MEMORY_LIMIT, TEMP_DIRECTORY};
use crate::sql::planner::{Params, split_script};
use crate::sql::statements::FORMAT;
use crate::table::{Location, Table, runtime};
use crate::{Error, Result};

/// Runs `work` on this thread, since datafusion-cli's futures cannot move to another.
pub(super) fn wait<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let outcome = runtime::handle()?.block_on(AssertUnwindSafe(work).catch_unwind());
    outcome.map_err(|panic| Error::from_panic(panic.as_ref()))?
}

pub(super) fn read_script(path: &Path) -> Result<String> {
    let script = std::fs::read_to_string(path).map_err(|error| {
        Error::InvalidArgument(format!("cannot read {}: {error}", path.display()))
    })?;
    Ok(match script.strip_prefix("#!") {
        Some(rest) => format!("--{rest}"),
        None => script,
    })
}

pub(super) struct Shell {
    pub engine: Engine,
    pub print: PrintOptions,
}

impl Shell {
    /// The shell, and the names of the tables that it starts with.
    pub async fn new(args: Args) -> Result<(Self, Vec<String>)> {
        let engine = Engine::new()?;
        let engine = match &args.cluster {
            Some(address) => on_cluster(engine, address).await?,
            None => engine,
        };
        let context = engine.context();
        let catalogs = Arc::clone(context.state().catalog_list());
        let catalogs = DynamicObjectStoreCatalog::new(catalogs, context.state_weak_ref());
        context.register_catalog_list(Arc::new(catalogs));
        engine.set("datafusion.format.null", "NULL").await?;
        if let Some(limit) = &args.memory_limit {
            engine.set(MEMORY_LIMIT, limit).await?;
        }
        if let Some(folder) = &args.temp_directory {
            engine.set(TEMP_DIRECTORY, folder).await?;
        }

        let storage = args.storage_options()?;
        engine.set_storage_options(storage.clone());
        let mut names = Vec::new();
        for (name, uri) in args.tables() {
            let location = Location::new(uri).with_storage_options(storage.clone());
            let table = DatasetsTable::new(Table::open(location).await?, true);
            if names.contains(&name) {
                return Err(Error::InvalidArgument(format!(
                    "two tables would be called {name}; name one of them, as in other=URI"
                )));
            }
            engine.register(&name, Arc::new(table))?;
            names.push(name);
        }
        let print = args.print_options();
        Ok((Self { engine, print }, names))
    }

    /// Runs statements until one fails.
    pub async fn run_script(&self, script: &str) -> Result<()> {
        let settings = Arc::clone(self.engine.context().state().config_options());
        for text in split_script(script, &settings.sql_parser)? {
            for statement in self.engine.parse(&text, &Params::new())? {
                if uses_cloud_files(&statement) && !self.engine.is_remote() {
                    self.run_on_cloud_files(&statement, &text).await?;
                } else {
                    let start = Instant::now();
                    let query = self.engine.plan(statement).await?;
                    let format = self
                        .engine
                        .context()
                        .state()
                        .config_options()
                        .format
                        .clone();
                    output::print(&query, self.print.clone(), &format, start).await?;
                }
            }
        }
        Ok(())
    }

    async fn run_on_cloud_files(&self, statement: &Statement, text: &str) -> Result<()> {
        let failure = WriteFailure::default();
        let context = match statement {
            Statement::CopyTo(_) => {
                let state = self.engine.context_for(statement)?.state();
                let watched = failure.watch(state.runtime_env());
                let builder = SessionStateBuilder::new_from_existing(state);
                &SessionContext::new_with_state(builder.with_runtime_env(watched).build())
            }
            _ => self.engine.context(),
        };
        let outcome = exec_from_commands(context, vec![text.to_owned()], &self.print).await;
        Ok(outcome.map_err(|error| failure.or(error))?)
    }
}

/// Whether DataFusion needs an object store for the statement, which only datafusion-cli can set up.
///
/// Our own tables never go that way: it would look for credentials that Lance does not use.
fn uses_cloud_files(statement: &Statement) -> bool {
    let location = match statement {
        Statement::CreateExternalTable(create)
            if !create.file_type.eq_ignore_ascii_case(FORMAT) =>
        {
            &create.location
        }
        Statement::CopyTo(copy) => &copy.target,
        _ => return false,
    };
    location.contains("://") && !location.starts_with("file://")
}

#[cfg(feature = "cluster")]
async fn on_cluster(mut engine: Engine, address: &str) -> Result<Engine> {
    crate::cluster::connect(&mut engine, address).await?;
    Ok(engine)
}

#[cfg(not(feature = "cluster"))]
async fn on_cluster(_engine: Engine, _address: &str) -> Result<Engine> {
    Err(Error::InvalidOption(
        "--cluster needs a build with the feature `cluster`".into(),
    ))
}
