//! Ballista takes an executor that refuses a task for dead, as when it cannot see the table. The
//! executor registers again and gets the same task, for ever. Here a refusal fails the task.

use std::time::Duration;

use async_trait::async_trait;
use ballista_core::error::Result;
use ballista_core::serde::protobuf::executor_grpc_client::ExecutorGrpcClient;
use ballista_core::serde::protobuf::failed_task::FailedReason;
use ballista_core::serde::protobuf::{
    ExecutionError, FailedTask, LaunchMultiTaskParams, MultiTaskDefinition, TaskStatus, task_status,
};
use ballista_core::serde::scheduler::ExecutorMetadata;
use ballista_core::utils::{GrpcClientConfig, create_grpc_client_endpoint};
use ballista_scheduler::state::executor_manager::ExecutorManager;
use ballista_scheduler::state::task_manager::TaskLauncher;
use moka::sync::Cache;
use tonic::Code;
use tonic::transport::Channel;

use crate::cluster::notices::{Notice, Notices};

/// Sends tasks to executors. Ballista's own way to do so hides the status of a reply.
pub(in crate::cluster) struct Launcher {
    scheduler: String,
    notices: Notices,
    channels: Cache<String, Channel>,
}

impl Launcher {
    pub(in crate::cluster) fn new(scheduler: String, notices: Notices) -> Self {
        let channels = Cache::builder().time_to_idle(Duration::from_secs(600));
        Self {
            scheduler,
            notices,
            channels: channels.build(),
        }
    }

    fn channel(&self, executor: &ExecutorMetadata) -> Result<Channel> {
        if let Some(channel) = self.channels.get(&executor.id) {
            return Ok(channel);
        }
        let url = format!("http://{}:{}", executor.host, executor.grpc_port);
        let endpoint = create_grpc_client_endpoint(url, Some(&GrpcClientConfig::default()))?;
        let channel = endpoint.connect_lazy();
        self.channels.insert(executor.id.clone(), channel.clone());
        Ok(channel)
    }
}

#[async_trait]
impl TaskLauncher for Launcher {
    async fn launch_tasks(
        &self,
        executor: &ExecutorMetadata,
        stages: Vec<MultiTaskDefinition>,
        _: &ExecutorManager,
    ) -> Result<()> {
        let mut client = ExecutorGrpcClient::new(self.channel(executor)?);
        // One by one, so that a refusal fails no other job.
        for stage in stages {
            let mut tasks = statuses(&stage);
            let request = LaunchMultiTaskParams {
                multi_tasks: vec![stage],
                scheduler_id: self.scheduler.clone(),
            };
            let Err(reply) = client.launch_multi_task(request).await else {
                continue;
            };
            let (host, executor) = (&executor.host, executor.id.clone());
            // The codes for a plan that cannot be decoded, and for one that is too large.
            if !matches!(reply.code(), Code::InvalidArgument | Code::OutOfRange) {
                let reason = format!("Failed to launch new task: {reply}");
                self.notices.send(Notice::Lost { executor, reason });
                break;
            }
            let failure = FailedTask {
                error: format!("the executor on {host} refused it: {}", reply.message()),
                failed_reason: Some(FailedReason::ExecutionError(ExecutionError {})),
                ..FailedTask::default()
            };
            for task in &mut tasks {
                task.status = Some(task_status::Status::Failed(failure.clone()));
            }
            self.notices.send(Notice::Tasks { executor, tasks });
        }
        Ok(())
    }
}

fn statuses(stage: &MultiTaskDefinition) -> Vec<TaskStatus> {
    let statuses = stage.task_ids.iter().map(|task| TaskStatus {
        task_id: task.task_id,
        partition_id: task.partition_id,
        job_id: stage.job_id.clone(),
        stage_id: stage.stage_id,
        stage_attempt_num: stage.stage_attempt_num,
        ..TaskStatus::default()
    });
    statuses.collect()
}
