//! `lance-nd scheduler`

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use ballista_core::serde::BallistaCodec;
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::{SchedulerConfig, TaskDistributionPolicy};
use ballista_scheduler::metrics::default_metrics_collector;
use ballista_scheduler::scheduler_process::start_grpc_service;
use datafusion::execution::{FunctionRegistry, SessionState, SessionStateBuilder};
use datafusion::prelude::SessionConfig;

use super::address::{DEFAULT_PORT, advertised_host, free_port, port_of};
use super::corrections::{
    CountRunningTasks, Launcher, ProbeInOneTask, RefuseUnsendable, RestoreLimits, SortAfterShuffle,
    at_most_one_row, forget_finished_jobs, keep_offering_tasks,
};
use super::extensions::{logical_codec, physical_codec, server_error, server_state};
use super::notices::{Notices, Scheduler, deliver_all};
use crate::Result;
use crate::table::Session;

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
    let mut config = SchedulerConfig {
        bind_host: args.host.to_string(),
        bind_port: port,
        external_host,
        executor_timeout_seconds: args.executor_timeout,
        expire_dead_executor_interval_seconds: 1,
        // Left to `forget_finished_jobs`.
        finished_job_state_clean_up_interval_seconds: 0,
        // A stage that starts over hands on its rows twice.
        stage_max_failures: 1,
        override_session_builder: Some(Arc::new(planning_state)),
        ..SchedulerConfig::default()
    };
    let cluster = BallistaCluster::new_from_config(&config).await;
    let cluster = cluster.map_err(server_error)?;
    let (executors, jobs) = (cluster.cluster_state(), cluster.job_state());
    let (notices, inbox) = Notices::channel();
    let policy = CountRunningTasks::new(Arc::clone(&executors), notices.clone());
    config.task_distribution = TaskDistributionPolicy::Custom(Arc::new(policy));
    let name = config.scheduler_name();
    let mut scheduler = Scheduler::new_with_task_launcher(
        name.clone(),
        cluster,
        BallistaCodec::new(logical_codec(), physical_codec()),
        Arc::new(config),
        default_metrics_collector().map_err(server_error)?,
        Arc::new(Launcher::new(name, notices)),
    );
    scheduler.init().await.map_err(server_error)?;

    let runtime = Session::global().runtime();
    let _delivering = runtime.spawn(deliver_all(scheduler.clone(), inbox))?;
    let _offering = runtime.spawn(keep_offering_tasks(scheduler.clone(), executors))?;
    let _forgetting = runtime.spawn(forget_finished_jobs(jobs))?;
    start_grpc_service(SocketAddr::new(args.host, port), scheduler)
        .await
        .map_err(server_error)
}

/// The session that plans a job. These rules must see the plan as all others leave it.
fn planning_state(config: SessionConfig) -> datafusion::error::Result<SessionState> {
    let mut state = server_state(config)?;
    state.register_udf(Arc::new(at_most_one_row()))?;
    Ok(SessionStateBuilder::new_from_existing(state)
        .with_physical_optimizer_rule(Arc::new(ProbeInOneTask))
        .with_physical_optimizer_rule(Arc::new(RestoreLimits))
        .with_physical_optimizer_rule(Arc::new(SortAfterShuffle))
        .with_physical_optimizer_rule(Arc::new(RefuseUnsendable))
        .build())
}
