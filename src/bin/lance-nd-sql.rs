//! The SQL shell as a program of its own.

use std::process::ExitCode;

fn main() -> ExitCode {
    let args = std::env::args_os().skip(1);
    let args = args.map(|arg| arg.to_string_lossy().into_owned());
    lance_nd::shell::run("lance-nd-sql", args.collect()).into()
}
