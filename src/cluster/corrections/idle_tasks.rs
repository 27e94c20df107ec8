//! Ballista hands out waiting tasks only when a job arrives, an executor joins or a task ends. So
//! those that it takes back from a lost executor would wait for ever once the others are idle.
//! An empty report of tasks, in the name of a live executor, makes it look again.

use std::sync::Arc;
use std::time::Duration;

use ballista_scheduler::cluster::ClusterState;

use crate::Result;
use crate::cluster::notices::{Notice, Scheduler, deliver};

pub(in crate::cluster) async fn keep_offering_tasks(
    scheduler: Scheduler,
    executors: Arc<dyn ClusterState>,
) -> Result<()> {
    loop {
        tokio::time::sleep(Duration::from_millis(500)).await;
        let heartbeats = executors.executor_heartbeats().into_values();
        let last_heard = heartbeats.max_by_key(|heartbeat| heartbeat.timestamp);
        if let Some(heartbeat) = last_heard.filter(|_| scheduler.running_job_number() > 0) {
            let (executor, tasks) = (heartbeat.executor_id, Vec::new());
            deliver(&scheduler, Notice::Tasks { executor, tasks }).await;
        }
    }
}
