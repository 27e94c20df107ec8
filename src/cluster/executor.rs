//! `lance-nd executor`

use std::net::IpAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;

use ballista_core::registry::BallistaFunctionRegistry;
use ballista_core::utils::default_config_producer;
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use datafusion::execution::FunctionRegistry;

use super::address::{advertised_host, free_port, parse_address, port_of, url_host};
use super::corrections::{ReportLostInput, at_most_one_row};
use super::extensions::{logical_codec, server_error, server_state};
use crate::Result;
use crate::sql::PhysicalCodec;

/// Start a Ballista executor that can scan lance-nd tables.
///
/// It has no authentication: whoever can reach its ports can read and write whatever it can.
/// Storage options, such as AWS_REGION, come from its environment.
#[derive(clap::Parser)]
pub(super) struct Args {
    /// The scheduler to work for
    #[arg(long, default_value = "df://127.0.0.1:50050")]
    scheduler: String,
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1")]
    host: IpAddr,
    /// The port that serves results; 0 picks a free one
    #[arg(long, default_value_t = 0)]
    port: u16,
    /// The port that takes tasks; 0 picks a free one
    #[arg(long, default_value_t = 0)]
    grpc_port: u16,
    /// The name by which the scheduler, executors and clients reach this machine [default: --host]
    #[arg(long)]
    external_host: Option<String>,
    /// Tasks to run at the same time [default: one per core]
    #[arg(long)]
    tasks: Option<NonZeroUsize>,
    /// The folder for intermediate results [default: a temporary one]
    #[arg(long)]
    work_dir: Option<String>,
}

pub(super) async fn serve(args: Args) -> Result<()> {
    let (scheduler_host, scheduler_port) = parse_address(&args.scheduler)?;
    // Both are held at once, so that they differ.
    let results = free_port(args.host, args.port)?;
    let tasks = free_port(args.host, args.grpc_port)?;
    let mut state = server_state(default_config_producer())?;
    state.register_udf(Arc::new(at_most_one_row()))?;
    let functions = BallistaFunctionRegistry::from(&state);
    let codec = PhysicalCodec::new(Arc::new(ReportLostInput::default()));
    let config = ExecutorProcessConfig {
        bind_host: url_host(args.host),
        external_host: Some(advertised_host(args.host, args.external_host)?),
        port: port_of(results)?,
        grpc_port: port_of(tasks)?,
        scheduler_host,
        scheduler_port,
        // Any limit but 0 means to keep trying, so servers may start in any order.
        scheduler_connect_timeout_seconds: 60,
        concurrent_tasks: args.tasks.map_or(0, NonZeroUsize::get),
        work_dir: args.work_dir,
        executor_heartbeat_interval_seconds: 1,
        job_data_clean_up_interval_seconds: 3600,
        override_logical_codec: Some(logical_codec()),
        override_physical_codec: Some(Arc::new(codec)),
        override_function_registry: Some(Arc::new(functions)),
        ..ExecutorProcessConfig::default()
    };
    start_executor_process(Arc::new(config))
        .await
        .map_err(server_error)
}
