//! SQL on Apache Ballista: its scheduler and executor with our codecs and functions, and a client.

mod client;
mod executor;
mod scheduler;

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use ballista_core::error::BallistaError;
use ballista_core::serde::{BallistaLogicalExtensionCodec, BallistaPhysicalExtensionCodec};
use clap::Parser;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::prelude::SessionConfig;

pub use client::connect;

use crate::sql::{LogicalCodec, PhysicalCodec, with_readers};
use crate::table::runtime;
use crate::{Error, Result};

const DEFAULT_PORT: u16 = 50050;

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

fn logical_codec() -> Arc<LogicalCodec> {
    let ballista = BallistaLogicalExtensionCodec::default();
    Arc::new(LogicalCodec::new(Arc::new(ballista)))
}

fn physical_codec() -> Arc<PhysicalCodec> {
    let ballista = BallistaPhysicalExtensionCodec::default();
    Arc::new(PhysicalCodec::new(Arc::new(ballista)))
}

/// The session of a server. It has no changers, since tasks are retried.
fn server_state(config: SessionConfig) -> datafusion::error::Result<SessionState> {
    let ballista = ballista_core::utils::default_session_builder(config)?;
    Ok(with_readers(SessionStateBuilder::new_from_existing(ballista)).build())
}

/// The host and port of `df://host:port`.
fn parse_address(address: &str) -> Result<(String, u16)> {
    let url = url::Url::parse(address).ok();
    let url = url.filter(|url| url.scheme() == "df");
    url.and_then(|url| Some((url.host_str()?.into(), url.port().unwrap_or(DEFAULT_PORT))))
        .ok_or_else(|| {
            Error::InvalidOption("the address of a scheduler has the form df://host:port".into())
        })
}

/// The name by which other machines reach a server.
fn advertised_host(bind: IpAddr, given: Option<String>) -> Result<String> {
    match (given, bind) {
        (Some(host), _) => Ok(host),
        (None, _) if bind.is_unspecified() => Err(Error::InvalidOption(format!(
            "with --host {bind}, give --external-host: the name by which others reach this machine"
        ))),
        (None, _) => Ok(url_host(bind)),
    }
}

fn url_host(ip: IpAddr) -> String {
    match ip {
        IpAddr::V4(ip) => ip.to_string(),
        IpAddr::V6(ip) => format!("[{ip}]"),
    }
}

/// Checks that a port is free. For port 0 it picks one, since Ballista must know it beforehand.
fn free_port(host: IpAddr, port: u16) -> Result<std::net::TcpListener> {
    let address = SocketAddr::new(host, port);
    std::net::TcpListener::bind(address)
        .map_err(|error| Error::InvalidOption(format!("cannot listen on {address}: {error}")))
}

fn port_of(listener: std::net::TcpListener) -> Result<u16> {
    let address = listener.local_addr();
    Ok(address.map_err(|e| Error::Internal(e.to_string()))?.port())
}

fn server_error(error: BallistaError) -> Error {
    Error::Query(error.to_string())
}
