//! `lance-nd scheduler`

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use ballista_core::serde::protobuf::UpdateTaskStatusParams;
use ballista_core::serde::protobuf::scheduler_grpc_server::SchedulerGrpc;
use ballista_scheduler::cluster::{BallistaCluster, ClusterState};
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::scheduler_process::{create_scheduler, start_grpc_service};
use ballista_scheduler::scheduler_server::SchedulerServer;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};

use super::address::{DEFAULT_PORT, advertised_host, free_port, port_of};
use super::extensions::{logical_codec, physical_codec, server_error, server_state};
use crate::Result;
use crate::table::Session;

type Scheduler = SchedulerServer<LogicalPlanNode, PhysicalPlanNode>;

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
    let cluster = cluster.map_err(server_error)?;
    let executors = cluster.cluster_state();
    let scheduler = create_scheduler(cluster, Arc::new(config)).await;
    let scheduler: Scheduler = scheduler.map_err(server_error)?;
    let _offering = Session::global()
        .runtime()
        .spawn(keep_offering_tasks(scheduler.clone(), executors))?;
    start_grpc_service(SocketAddr::new(args.host, port), scheduler)
        .await
        .map_err(server_error)
}

/// Ballista hands out waiting tasks only when a job arrives, an executor joins or a task ends. So
/// those that it takes back from a silent executor would wait for ever once the others are idle.
/// An empty report of tasks, in the name of a live executor, makes it look again.
async fn keep_offering_tasks(scheduler: Scheduler, executors: Arc<dyn ClusterState>) -> Result<()> {
    loop {
        tokio::time::sleep(Duration::from_millis(500)).await;
        let heartbeats = executors.executor_heartbeats().into_values();
        let last_heard = heartbeats.max_by_key(|heartbeat| heartbeat.timestamp);
        if let Some(heartbeat) = last_heard.filter(|_| scheduler.running_job_number() > 0) {
            let report = tonic::Request::new(UpdateTaskStatusParams {
                executor_id: heartbeat.executor_id,
                task_status: Vec::new(),
            });
            // Ballista logs a failure, and the next round tries again.
            let _ = SchedulerGrpc::update_task_status(&scheduler, report).await;
        }
    }
}
