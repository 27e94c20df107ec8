//! The interactive loop.
//!
//! datafusion-cli's own would run statements past our checks, and keeps every line, credentials
//! included, in a file in the working directory.

use std::path::{Path, PathBuf};

use datafusion_cli::command::{Command, OutputFormat};
use datafusion_cli::helper::CliHelper;
use futures::TryFutureExt;
use rustyline::Editor;
use rustyline::error::ReadlineError;
use rustyline::history::DefaultHistory;

use super::help;
use super::output::print_error;
use super::statements::{Shell, read_script, wait};
use crate::error::printable;
use crate::{Error, Result};

pub(super) fn run(shell: Shell, tables: &[String]) -> Result<()> {
    if !shell.print.quiet {
        println!(
            "lance-nd {} (datafusion-cli {}). \\h lists the functions.",
            env!("CARGO_PKG_VERSION"),
            datafusion_cli::DATAFUSION_CLI_VERSION
        );
        if !tables.is_empty() {
            println!("Tables: {}", printable(&tables.join(", ")));
        }
    }
    read_lines(shell).map_err(|error| Error::Internal(format!("the terminal failed: {error}")))
}

fn read_lines(mut shell: Shell) -> rustyline::Result<()> {
    let mut editor = Editor::<CliHelper, DefaultHistory>::new()?;
    editor.set_helper(Some(CliHelper::new(&Default::default(), shell.print.color)));
    // A history that cannot be read or written is no reason to stop.
    let history = history_file();
    let _ = history.as_ref().map(|file| editor.load_history(file));
    loop {
        let line = match editor.readline("> ") {
            Ok(line) => line,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(error),
        };
        let line = line.trim();
        if !may_hold_credentials(line) {
            editor.add_history_entry(line)?;
            let _ = history.as_ref().map(|file| editor.append_history(file));
        }
        let outcome = match line.strip_prefix('\\') {
            Some("q") => return Ok(()),
            Some(command) => run_command(&mut shell, command.trim_end_matches(';')),
            None => run_sql(&shell, line),
        };
        if let Err(error) = outcome {
            print_error(&error);
        }
    }
}

fn history_file() -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(".lance_nd_history"))
}

/// Errs on the side of forgetting a line.
fn may_hold_credentials(line: &str) -> bool {
    let line = line.to_lowercase();
    let words = ["storage", "options", "secret", "token", "password"];
    words.iter().any(|word| line.contains(word))
        || (line.contains("://") && line.contains(['@', '?']))
}

fn run_sql(shell: &Shell, script: &str) -> Result<()> {
    wait(async {
        tokio::select! {
            outcome = shell.run_script(script) => outcome,
            _ = tokio::signal::ctrl_c() => Err(Error::Query("interrupted".into())),
        }
    })
}

fn run_command(shell: &mut Shell, line: &str) -> Result<()> {
    let unknown = |()| Error::InvalidArgument(format!("\\{line} is no command; \\? lists them"));
    let context = shell.engine.context();
    match line.parse().map_err(unknown)? {
        Command::ListFunctions => println!("{}", help::overview()),
        Command::SearchFunctions(name) => {
            let text = help::describe(name.trim(), &context.state());
            let missing = || Error::InvalidArgument(format!("there is no function {name}"));
            println!("{}", text.ok_or_else(missing)?);
        }
        Command::ListTables => run_sql(shell, "SHOW TABLES")?,
        Command::DescribeTableStmt(name) => run_sql(shell, &format!("DESCRIBE {name}"))?,
        Command::Include(Some(file)) => run_sql(shell, &read_script(Path::new(&file))?)?,
        Command::OutputFormat(None) => println!("Output format is {:?}.", shell.print.format),
        Command::OutputFormat(Some(setting)) => {
            let setting: OutputFormat = setting.parse().map_err(unknown)?;
            wait(setting.execute(&mut shell.print).err_into())?;
        }
        command => wait(command.execute(context, &mut shell.print).err_into())?,
    }
    Ok(())
}
