//! The SQL shell: datafusion-cli's editor, commands and printing around a session of ours.

mod args;
mod help;
mod output;
mod repl;
mod statements;
mod summary;
mod visible;

use std::io::{IsTerminal, Read};

use clap::Parser;

use self::args::Args;
use self::statements::{Shell, read_script, wait};
use crate::{Error, Result};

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
            output::print_error(&error);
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
