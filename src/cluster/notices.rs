//! How our hooks inside the scheduler tell it of something. They exist before it does, and some run
//! within its loop, so they cannot call it.

use ballista_core::JobId;
use ballista_core::serde::protobuf::scheduler_grpc_server::SchedulerGrpc;
use ballista_core::serde::protobuf::{ExecutorStoppedParams, TaskStatus, UpdateTaskStatusParams};
use ballista_scheduler::scheduler_server::SchedulerServer;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tonic::Request;

use crate::Result;

pub(super) type Scheduler = SchedulerServer<LogicalPlanNode, PhysicalPlanNode>;

pub(super) enum Notice {
    /// The job has failed: its tasks are to be stopped, and its client told.
    Failed(JobId),
    /// The executor does not answer.
    Lost { executor: String, reason: String },
    /// These tasks of the executor have ended.
    Tasks {
        executor: String,
        tasks: Vec<TaskStatus>,
    },
}

#[derive(Clone, Debug)]
pub(super) struct Notices(UnboundedSender<Notice>);

impl Notices {
    pub(super) fn channel() -> (Self, UnboundedReceiver<Notice>) {
        let (sender, receiver) = unbounded_channel();
        (Self(sender), receiver)
    }

    pub(super) fn send(&self, notice: Notice) {
        // The receiver lives as long as the scheduler.
        let _ = self.0.send(notice);
    }
}

pub(super) async fn deliver_all(
    scheduler: Scheduler,
    mut notices: UnboundedReceiver<Notice>,
) -> Result<()> {
    while let Some(notice) = notices.recv().await {
        deliver(&scheduler, notice).await;
    }
    Ok(())
}

/// These calls only queue an event, and fail only once the scheduler has stopped.
pub(super) async fn deliver(scheduler: &Scheduler, notice: Notice) {
    match notice {
        Notice::Failed(job) => drop(scheduler.cancel_job(job).await),
        Notice::Lost { executor, reason } => {
            let request = Request::new(ExecutorStoppedParams {
                executor_id: executor,
                reason,
            });
            drop(scheduler.executor_stopped(request).await);
        }
        Notice::Tasks { executor, tasks } => {
            let request = Request::new(UpdateTaskStatusParams {
                executor_id: executor,
                task_status: tasks,
            });
            drop(SchedulerGrpc::update_task_status(scheduler, request).await);
        }
    }
}
