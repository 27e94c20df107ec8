//! SQL on Apache Ballista: its scheduler and executor with our codecs and functions, and a client.

mod address;
mod client;
mod corrections;
mod executor;
mod extensions;
mod notices;
mod scheduler;
mod spool;

use clap::Parser;

use crate::Result;
use crate::table::runtime;

pub use client::connect;

/// The command `lance-nd scheduler`. Returns its exit status.
pub fn run_scheduler(args: Vec<String>) -> u8 {
    run_server("lance-nd scheduler", args, scheduler::serve)
}

/// The command `lance-nd executor`. Returns its exit status.
pub fn run_executor(args: Vec<String>) -> u8 {
    run_server("lance-nd executor", args, executor::serve)
}

fn run_server<A: Parser, F>(name: &str, args: Vec<String>, serve: fn(A) -> F) -> u8
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let args = match A::try_parse_from([name.to_owned()].into_iter().chain(args)) {
        Ok(args) => args,
        Err(usage) => {
            let _ = usage.print();
            return usage.exit_code() as u8;
        }
    };
    let log = env_logger::Env::new().default_filter_or("warn,ballista=info");
    // The process may have a logger already.
    let _ = env_logger::try_init_from_env(log);
    match runtime::block_on(serve(args)) {
        Ok(()) => 0,
        Err(error) => {
            eprintln!("{name}: {error}");
            1
        }
    }
}
