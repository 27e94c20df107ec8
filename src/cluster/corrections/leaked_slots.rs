//! Ballista takes an executor's slot when it assigns a task, and returns it when the task reports.
//! A task whose job fails in between is never sent, so its slot is gone for good, and in the end
//! no query runs. This policy keeps no tally: it counts the tasks that are running.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use ballista_core::JobId;
use ballista_core::serde::protobuf::AvailableTaskSlots;
use ballista_core::serde::scheduler::PartitionId;
use ballista_scheduler::cluster::{BoundTask, ClusterState, DistributionPolicy};
use ballista_scheduler::state::execution_graph::{
    ExecutionGraphBox, TaskDescription, create_task_info,
};
use ballista_scheduler::state::task_manager::JobInfoCache;
use datafusion::common::Result;
use tokio::sync::Mutex;

use super::stuck_jobs::Watched;
use crate::cluster::notices::Notices;

/// Gives the tasks of the oldest job to the executors with the most free slots.
pub(in crate::cluster) struct CountRunningTasks {
    executors: Arc<dyn ClusterState>,
    notices: Notices,
    watched: Mutex<HashSet<JobId>>,
}

impl CountRunningTasks {
    pub(in crate::cluster) fn new(executors: Arc<dyn ClusterState>, notices: Notices) -> Self {
        Self {
            executors,
            notices,
            watched: Mutex::default(),
        }
    }
}

impl fmt::Debug for CountRunningTasks {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

#[async_trait]
impl DistributionPolicy for CountRunningTasks {
    fn name(&self) -> &str {
        "CountRunningTasks"
    }

    async fn bind_tasks(
        &self,
        slots: Vec<&mut AvailableTaskSlots>,
        jobs: Arc<HashMap<JobId, JobInfoCache>>,
    ) -> Result<Vec<BoundTask>> {
        let mut free = HashMap::new();
        for slot in slots {
            // Ballista offers only the executors whose tally is above zero.
            slot.slots = 1;
            if let Ok(executor) = self
                .executors
                .get_executor_metadata(&slot.executor_id)
                .await
            {
                free.insert(executor.id, executor.specification.task_slots);
            }
        }

        let mut watched = self.watched.lock().await;
        watched.retain(|id| jobs.contains_key(id));
        let mut graphs = Vec::new();
        for (id, job) in jobs.iter() {
            let mut graph = job.execution_graph.write().await;
            // No other hook of Ballista sees a job before its first task runs.
            if watched.insert(id.clone()) {
                *graph = Box::new(Watched::new(graph.cloned(), self.notices.clone()));
            }
            for task in graph.running_tasks() {
                if let Some(count) = free.get_mut(&task.executor_id) {
                    *count = count.saturating_sub(1);
                }
            }
            graphs.push(graph);
        }

        graphs.sort_by_key(|graph| graph.start_time());
        let mut tasks = Vec::new();
        for graph in &mut graphs {
            while let Some((executor, count)) = free.iter_mut().max_by_key(|(_, count)| **count)
                && *count > 0
                && let Some(task) = next_task(graph, executor)
            {
                *count -= 1;
                tasks.push((executor.clone(), task));
            }
        }
        Ok(tasks)
    }
}

fn next_task(graph: &mut ExecutionGraphBox, executor: &str) -> Option<TaskDescription> {
    let (job_id, session_id) = (graph.job_id().clone(), graph.session_id().to_owned());
    let (stage, next_id) = graph.fetch_running_stage(&[])?;
    let partition_id = stage.task_infos.iter().position(Option::is_none)?;
    let task_id = *next_id;
    *next_id += 1;
    stage.task_infos[partition_id] = Some(create_task_info(executor.into(), task_id));
    Some(TaskDescription {
        session_id,
        partition: PartitionId {
            job_id,
            stage_id: stage.stage_id,
            partition_id,
        },
        stage_attempt_num: stage.stage_attempt_num,
        task_id,
        task_attempt: stage.task_failure_numbers[partition_id],
        plan: Arc::clone(&stage.plan),
        session_config: Arc::clone(&stage.session_config),
    })
}
