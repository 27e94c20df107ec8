//! Sends the queries of a session to a scheduler.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use ballista::prelude::SessionContextExt;
use ballista_core::config::BALLISTA_CLIENT_IO_RETRY_WAIT_TIME_MS;
use ballista_core::extension::SessionConfigExt;
use datafusion::common::tree_node::TreeNode;
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use datafusion::prelude::SessionContext;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tonic::transport::Endpoint;

use super::address::parse_address;
use super::corrections::{
    avoid_hash_joins, count_subquery_rows, keep_empty_columns, keep_metrics,
    refuse_lost_window_clauses, spell_out_not_in, with_reruns,
};
use super::extensions::logical_codec;
use crate::sql::corrections::without_leaf_pushdown;
use crate::sql::engine::{Engine, Remote};
use crate::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

/// Between a task's tries to fetch its input. It holds its slot meanwhile, mostly in vain.
const FETCH_PAUSE_MS: u64 = 300;

/// Partitions of a query unless the user sets them. The client's cores say nothing of a cluster's.
const PARTITIONS: usize = 16;

/// Makes `engine` run its queries on datasets and points on the cluster at `df://host:port`.
pub async fn connect(engine: &mut Engine, address: &str) -> Result<()> {
    reach(address).await?;
    let mut state = engine.context().state();
    let config = state.config().clone();
    *state.config_mut() = config
        .with_ballista_logical_extension_codec(logical_codec())
        .with_ballista_override_create_grpc_client_endpoint(Arc::new(|it| Ok(with_timeouts(it))));
    let remote = SessionContext::remote_with_state(address, state.clone()).await?;
    let remote = remote.state();
    let config = (remote.config().clone())
        .with_target_partitions(PARTITIONS)
        .set_u64(BALLISTA_CLIENT_IO_RETRY_WAIT_TIME_MS, FETCH_PAUSE_MS);
    // Ballista's own session lacks our functions, so only its settings and planner are taken.
    // Building gives ours a new id, by which the cluster keeps its caches apart.
    let state = SessionStateBuilder::new_from_existing(state)
        .with_config(config)
        .build();
    *engine.context().state_ref().write() = state;
    engine.set_remote(Arc::new(Planner(Arc::clone(remote.query_planner()))));
    Ok(())
}

/// Ballista would wait for ever for the rows of a machine that has gone silent.
fn with_timeouts(endpoint: Endpoint) -> Endpoint {
    endpoint
        .connect_timeout(CONNECT_TIMEOUT)
        .http2_keep_alive_interval(CONNECT_TIMEOUT)
        .keep_alive_timeout(CONNECT_TIMEOUT)
}

/// Ballista would report a wrong address only when a query runs, and in the words of its transport.
async fn reach(address: &str) -> Result<()> {
    let (host, port) = parse_address(address)?;
    let connection = timeout(
        CONNECT_TIMEOUT,
        TcpStream::connect(format!("{host}:{port}")),
    );
    let cause = match connection.await {
        Ok(Ok(_)) => return Ok(()),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "no answer".into(),
    };
    Err(Error::Query(format!(
        "cannot reach the scheduler at df://{host}:{port}: {cause}"
    )))
}

#[derive(Debug)]
struct Planner(Remote);

#[async_trait]
impl QueryPlanner for Planner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        state: &SessionState,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let plan = count_subquery_rows(plan.clone())?;
        // Subqueries must become joins before they can be sent. The scheduler optimizes again, and
        // the leaf rules fail on their own output, so those are left to it.
        let plan = without_leaf_pushdown(state).optimize(&plan)?;
        // The optimizer may have found that no row needs to be read.
        if !plan.exists(|node| Ok(matches!(node, LogicalPlan::TableScan(_))))? {
            let planner = DefaultPhysicalPlanner::default();
            return planner.create_physical_plan(&plan, state).await;
        }
        refuse_lost_window_clauses(&plan)?;
        let plan = keep_empty_columns(spell_out_not_in(plan)?)?;
        // The scheduler has no second try without the leaf rules, so they are tried here.
        let mut state = match state.optimize(&plan) {
            Ok(_) => state.clone(),
            Err(_) => without_leaf_pushdown(state),
        };
        avoid_hash_joins(&plan, state.config_mut())?;
        if let LogicalPlan::Analyze(_) = plan {
            keep_metrics(state.config_mut());
        }
        let job = self.0.create_physical_plan(&plan, &state).await?;
        with_reruns(job, state.task_ctx())
    }
}
