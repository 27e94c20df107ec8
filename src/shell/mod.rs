//! The SQL shell: datafusion-cli's editor, commands and printing around a session of ours.

mod args;
mod help;
mod output;
mod repl;
mod summary;

use std::io::{IsTerminal, Read};
use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use clap::Parser;
use datafusion::sql::parser::Statement;
use datafusion_cli::catalog::DynamicObjectStoreCatalog;
use datafusion_cli::exec::exec_from_commands;
use datafusion_cli::print_options::PrintOptions;
use futures::FutureExt;

use args::Args;

use crate::sql::engine::{Engine, Params, split_script};
use crate::sql::{DatasetsTable, FORMAT};
use crate::table::runtime;
use crate::{Error, Location, Result, Table};

/// The editor parses a line to see if it is complete, before our limits have been checked.
const STACK_BYTES: usize = 512 << 20;

/// Runs the shell with the arguments that follow the program's name. Returns its exit status.
pub fn run(program: &str, args: Vec<String>) -> u8 {
    let args = match Args::try_parse_from([program.to_owned()].into_iter().chain(args)) {
        Ok(args) => args,
        Err(usage) => {
            let _ = usage.print();
            return usage.exit_code() as u8;
        }
    };
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    let outcome = match thread.spawn(|| start(args)).map(|thread| thread.join()) {
        Ok(Ok(outcome)) => outcome,
        Ok(Err(panic)) => Err(Error::from_panic(panic.as_ref())),
        Err(error) => Err(Error::Internal(format!("cannot start a thread: {error}"))),
    };
    match outcome {
        Ok(()) => 0,
        Err(error) if output::is_closed_pipe(&error) => 0,
        Err(error) => {
            eprintln!("Error: {error}");
            1
        }
    }
}

fn start(args: Args) -> Result<()> {
    let mut scripts = Vec::new();
    for path in &args.file {
        scripts.push(read_script(path)?);
    }
    scripts.extend(args.command.iter().cloned());
    if scripts.is_empty() && !std::io::stdin().is_terminal() {
        let mut script = String::new();
        let read = std::io::stdin().read_to_string(&mut script);
        read.map_err(|error| Error::InvalidArgument(format!("cannot read the input: {error}")))?;
        scripts.push(script);
    }
    let (shell, tables) = wait(Shell::new(args))?;
    if scripts.is_empty() {
        return repl::run(shell, &tables);
    }
    wait(shell.run_script(&scripts.join("\n;\n")))
}

/// Runs `work` on this thread, since datafusion-cli's futures cannot move to another.
fn wait<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let outcome = runtime::handle()?.block_on(AssertUnwindSafe(work).catch_unwind());
    outcome.map_err(|panic| Error::from_panic(panic.as_ref()))?
}

fn read_script(path: &Path) -> Result<String> {
    let script = std::fs::read_to_string(path).map_err(|error| {
        Error::InvalidArgument(format!("cannot read {}: {error}", path.display()))
    })?;
    Ok(match script.strip_prefix("#!") {
        Some(rest) => format!("--{rest}"),
        None => script,
    })
}

struct Shell {
    engine: Engine,
    print: PrintOptions,
}

impl Shell {
    /// The shell, and the names of the tables that it starts with.
    async fn new(args: Args) -> Result<(Self, Vec<String>)> {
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
    async fn run_script(&self, script: &str) -> Result<()> {
        let settings = Arc::clone(self.engine.context().state().config_options());
        for text in split_script(script, &settings.sql_parser)? {
            for statement in self.engine.parse(&text, &Params::new())? {
                if uses_cloud_files(&statement) && !self.engine.is_remote() {
                    let texts = vec![text.clone()];
                    exec_from_commands(self.engine.context(), texts, &self.print).await?;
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
