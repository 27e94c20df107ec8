//! `lance-nd scheduler`

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::scheduler_process::start_server;

use super::{
    DEFAULT_PORT, advertised_host, free_port, logical_codec, physical_codec, port_of, server_error,
    server_state,
};
use crate::Result;

/// Start a Ballista scheduler that can plan queries on lance-nd tables.
///
/// It has no authentication: whoever can reach its port can read and write whatever the cluster can.
#[derive(clap::Parser)]
pub(super) struct Args {
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1")]
    host: IpAddr,
    /// The port to listen on; 0 picks a free one
    #[arg(long, default_value_t = DEFAULT_PORT)]
    port: u16,
    /// The name by which executors reach this machine [default: --host]
    #[arg(long)]
    external_host: Option<String>,
    /// Seconds without a heartbeat after which an executor's tasks run elsewhere
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u64).range(2..))]
    executor_timeout: u64,
}

pub(super) async fn serve(args: Args) -> Result<()> {
    let external_host = advertised_host(args.host, args.external_host)?;
    let port = port_of(free_port(args.host, args.port)?)?;
    println!("Scheduler at df://{external_host}:{port}");
    let config = SchedulerConfig {
        bind_host: args.host.to_string(),
        bind_port: port,
        external_host,
        executor_timeout_seconds: args.executor_timeout,
        expire_dead_executor_interval_seconds: 1,
        override_logical_codec: Some(logical_codec()),
        override_physical_codec: Some(physical_codec()),
        override_session_builder: Some(Arc::new(server_state)),
        ..SchedulerConfig::default()
    };
    let cluster = BallistaCluster::new_from_config(&config).await;
    let address = SocketAddr::new(args.host, port);
    start_server(cluster.map_err(server_error)?, address, Arc::new(config))
        .await
        .map_err(server_error)
}
