//! When an executor is lost, Ballista starts over each stage that reads its output. But it keeps
//! what that stage has handed on, so those rows count twice, as do the rows of a last stage. It also
//! sends the stage's old plan again, and takes the tasks that it cancelled for failures.
//!
//! So the scheduler repairs a job only if nothing has read the lost output. Any other job fails,
//! and the client runs it again.

use ballista_core::serde::protobuf::task_status::Status;
use ballista_scheduler::state::execution_graph::ExecutionGraph;
use ballista_scheduler::state::execution_stage::{ExecutionStage, TaskInfo};

/// Tells the client to run a job again. A failure reaches it as text alone.
pub(super) const LOST: &str = "intermediate results were lost with an executor";

/// Whether running the tasks of this executor elsewhere is all that the job needs.
pub(super) fn can_repair(graph: &dyn ExecutionGraph, executor: &str) -> bool {
    let stages = graph.stages();
    let waits = |id| matches!(stages.get(id), Some(ExecutionStage::UnResolved(_)));
    let mut lost = stages.values().filter(|it| has_output_on(it, executor));
    lost.all(|stage| {
        let readers = stage.output_links();
        !readers.is_empty() && readers.iter().all(waits)
    })
}

fn has_output_on(stage: &ExecutionStage, executor: &str) -> bool {
    let is_there = |task: &TaskInfo| match &task.task_status {
        Status::Successful(done) => done.executor_id == executor,
        _ => false,
    };
    match stage {
        ExecutionStage::Running(stage) => stage.task_infos.iter().flatten().any(is_there),
        ExecutionStage::Successful(stage) => stage.task_infos.iter().any(is_there),
        _ => false,
    }
}
