//! Sends the queries of a session to a scheduler.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use ballista::prelude::SessionContextExt;
use ballista_core::extension::SessionConfigExt;
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionContext;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::address::parse_address;
use super::extensions::logical_codec;
use crate::sql::corrections::without_leaf_pushdown;
use crate::sql::engine::{Engine, Remote};
use crate::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

/// Partitions of a query unless the user sets them. The client's cores say nothing of a cluster's.
const PARTITIONS: usize = 16;

/// Makes `engine` run its queries on datasets and points on the cluster at `df://host:port`.
pub async fn connect(engine: &mut Engine, address: &str) -> Result<()> {
    reach(address).await?;
    let mut state = engine.context().state();
    let config = state.config().clone();
    *state.config_mut() = config.with_ballista_logical_extension_codec(logical_codec());
    let remote = SessionContext::remote_with_state(address, state.clone()).await?;
    let remote = remote.state();
    // Ballista's own session lacks our functions, so only its settings and planner are taken.
    // Building gives ours a new id, by which the cluster keeps its caches apart.
    let state = SessionStateBuilder::new_from_existing(state)
        .with_config(remote.config().clone().with_target_partitions(PARTITIONS))
        .build();
    *engine.context().state_ref().write() = state;
    engine.set_remote(Arc::new(Planner(Arc::clone(remote.query_planner()))));
    Ok(())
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
        // Subqueries must become joins before they can be sent. The scheduler optimizes again, and
        // the leaf rules fail on their own output, so those are left to it.
        let optimized = without_leaf_pushdown(state).optimize(plan)?;
        self.0.create_physical_plan(&optimized, state).await
    }
}
