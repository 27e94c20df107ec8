//! If the scheduler cannot plan a job's next stage, it only logs the error, and drops the reports
//! of other jobs that came with it. Their clients wait for ever, as does that of a job with a stage
//! of no tasks. Here such a job fails, and so does one that `lost_executor.rs` finds beyond repair.

use std::collections::{HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use ballista_core::JobId;
use ballista_core::error::Result;
use ballista_core::serde::protobuf::job_status::Status;
use ballista_core::serde::protobuf::{JobStatus, TaskStatus};
use ballista_core::serde::scheduler::{ExecutorMetadata, PartitionLocation};
use ballista_scheduler::scheduler_server::event::QueryStageSchedulerEvent;
use ballista_scheduler::state::execution_graph::{
    ExecutionGraph, ExecutionGraphBox, RunningTaskInfo,
};
use ballista_scheduler::state::execution_stage::{ExecutionStage, RunningStage};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionConfig;

use super::lost_executor::{LOST, can_repair};
use crate::cluster::notices::{Notice, Notices};

/// Ballista's state of a job, which fails as soon as it cannot go on.
#[derive(Debug)]
pub(super) struct Watched {
    graph: ExecutionGraphBox,
    notices: Notices,
}

impl Watched {
    pub(super) fn new(graph: ExecutionGraphBox, notices: Notices) -> Self {
        let mut watched = Self { graph, notices };
        watched.advance(|_| Ok(()));
        watched
    }

    fn is_running(&self) -> bool {
        matches!(self.status().status, Some(Status::Running(_)))
    }

    /// No task is handed out from here on, and the client hears of it after the notice.
    fn fail(&mut self, reason: String) {
        self.graph.fail_job(reason);
        self.notices.send(Notice::Failed(self.job_id().clone()));
    }

    /// Takes a step, unless the job has ended. A panic would end the loop that serves all jobs.
    fn advance<T: Default>(&mut self, step: impl FnOnce(&mut ExecutionGraphBox) -> Result<T>) -> T {
        if !self.is_running() {
            return T::default();
        }
        let cause = match catch_unwind(AssertUnwindSafe(|| step(&mut self.graph))) {
            Ok(Ok(outcome)) if !self.is_stuck() => return outcome,
            Ok(Ok(_)) => "it is unfinished, and has no task left".into(),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "planning a stage went wrong; see the scheduler's log".into(),
        };
        self.fail(format!("the scheduler cannot run this query: {cause}"));
        T::default()
    }

    fn is_stuck(&self) -> bool {
        let has_work = |stage: &ExecutionStage| match stage {
            ExecutionStage::Resolved(stage) => stage.partitions > 0,
            ExecutionStage::Running(stage) => {
                stage.available_tasks() > 0 || !stage.running_tasks().is_empty()
            }
            _ => false,
        };
        self.is_running() && !self.stages().values().any(has_work)
    }
}

/// Implements methods by calling Ballista's own.
macro_rules! delegate {
    ($(fn $name:ident(&self) -> $result:ty;)*) => {
        $(fn $name(&self) -> $result { self.graph.$name() })*
    };
    ($(fn $name:ident(&mut self $(, $argument:ident: $type:ty)*) -> $result:ty;)*) => {
        $(fn $name(&mut self $(, $argument: $type)*) -> $result {
            self.graph.$name($($argument),*)
        })*
    };
}

impl ExecutionGraph for Watched {
    fn update_task_status(
        &mut self,
        executor: &ExecutorMetadata,
        tasks: Vec<TaskStatus>,
        max_task_failures: usize,
        max_stage_failures: usize,
    ) -> Result<Vec<QueryStageSchedulerEvent>> {
        Ok(self.advance(|graph| {
            graph.update_task_status(executor, tasks, max_task_failures, max_stage_failures)
        }))
    }

    fn reset_stages_on_lost_executor(
        &mut self,
        executor: &str,
    ) -> Result<(HashSet<usize>, Vec<RunningTaskInfo>)> {
        if self.is_running() && !can_repair(self, executor) {
            self.fail(LOST.into());
        }
        Ok(self.advance(|graph| graph.reset_stages_on_lost_executor(executor)))
    }

    /// Our notice arrives as a cancellation, which must not replace the reason.
    fn abort_running(&mut self, reason: String) -> Vec<RunningTaskInfo> {
        let reason = match &self.status().status {
            Some(Status::Failed(failure)) => failure.error.clone(),
            _ => reason,
        };
        self.graph.abort_running(reason)
    }

    delegate! {
        fn job_id(&self) -> &JobId;
        fn job_name(&self) -> &str;
        fn session_id(&self) -> &str;
        fn session_config(&self) -> Arc<SessionConfig>;
        fn status(&self) -> &JobStatus;
        fn logical_plan(&self) -> Option<&str>;
        fn physical_plan(&self) -> Arc<dyn ExecutionPlan>;
        fn start_time(&self) -> u64;
        fn end_time(&self) -> u64;
        fn completed_stages(&self) -> usize;
        fn is_successful(&self) -> bool;
        fn running_stages(&self) -> Vec<usize>;
        fn running_tasks(&self) -> Vec<RunningTaskInfo>;
        fn available_tasks(&self) -> usize;
        fn output_locations(&self) -> Vec<PartitionLocation>;
        fn stages(&self) -> &HashMap<usize, ExecutionStage>;
        fn stage_count(&self) -> usize;
        fn cloned(&self) -> ExecutionGraphBox;
    }

    delegate! {
        fn revive(&mut self) -> bool;
        fn fetch_running_stage(&mut self, skip: &[usize]) -> Option<(&mut RunningStage, &mut usize)>;
        fn update_status(&mut self, status: JobStatus) -> ();
        fn resolve_stage(&mut self, stage: usize) -> Result<bool>;
        fn succeed_stage(&mut self, stage: usize) -> bool;
        fn fail_stage(&mut self, stage: usize, reason: String) -> bool;
        fn rollback_running_stage(&mut self, stage: usize, reasons: HashSet<String>)
            -> Result<Vec<RunningTaskInfo>>;
        fn rollback_resolved_stage(&mut self, stage: usize) -> Result<bool>;
        fn rerun_successful_stage(&mut self, stage: usize) -> bool;
        fn fail_job(&mut self, reason: String) -> ();
        fn succeed_job(&mut self) -> Result<()>;
    }
}
