//! The hosts and ports of the servers.

use std::net::{IpAddr, SocketAddr};

use crate::{Error, Result};

pub(super) const DEFAULT_PORT: u16 = 50050;

/// The host and port of `df://host:port`.
pub(super) fn parse_address(address: &str) -> Result<(String, u16)> {
    let url = url::Url::parse(address).ok();
    let url = url.filter(|url| url.scheme() == "df");
    url.and_then(|url| Some((url.host_str()?.into(), url.port().unwrap_or(DEFAULT_PORT))))
        .ok_or_else(|| {
            Error::InvalidOption("the address of a scheduler has the form df://host:port".into())
        })
}

/// The name by which other machines reach a server.
pub(super) fn advertised_host(bind: IpAddr, given: Option<String>) -> Result<String> {
    match (given, bind) {
        (Some(host), _) => Ok(host),
        (None, _) if bind.is_unspecified() => Err(Error::InvalidOption(format!(
            "with --host {bind}, give --external-host: the name by which others reach this machine"
        ))),
        (None, _) => Ok(url_host(bind)),
    }
}

pub(super) fn url_host(ip: IpAddr) -> String {
    match ip {
        IpAddr::V4(ip) => ip.to_string(),
        IpAddr::V6(ip) => format!("[{ip}]"),
    }
}

/// Checks that a port is free. For port 0 it picks one, since Ballista must know it beforehand.
pub(super) fn free_port(host: IpAddr, port: u16) -> Result<std::net::TcpListener> {
    let address = SocketAddr::new(host, port);
    std::net::TcpListener::bind(address)
        .map_err(|error| Error::InvalidOption(format!("cannot listen on {address}: {error}")))
}

pub(super) fn port_of(listener: std::net::TcpListener) -> Result<u16> {
    let address = listener.local_addr();
    Ok(address.map_err(|e| Error::Internal(e.to_string()))?.port())
}
