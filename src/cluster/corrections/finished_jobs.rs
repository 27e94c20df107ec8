//! The scheduler keeps the plans of a finished job for an hour, and a job that it could not plan
//! for ever. Its one setting for that cannot spare the jobs of `EXPLAIN ANALYZE`, whose client asks
//! for the metrics only after it has fetched every row.

use std::sync::Arc;
use std::time::Duration;

use ballista_core::extension::SessionConfigExt;
use ballista_core::serde::protobuf::JobStatus;
use ballista_core::serde::protobuf::job_status::Status;
use ballista_scheduler::cluster::JobState;
use ballista_scheduler::scheduler_server::timestamp_millis;
use datafusion::prelude::SessionConfig;

use crate::Result;

/// The name of a job whose metrics are wanted.
const ANALYZED: &str = "EXPLAIN ANALYZE";

/// Long enough for a client that polls.
const KEPT: Duration = Duration::from_secs(5);
const KEPT_FOR_METRICS: Duration = Duration::from_secs(600);

/// Asks the scheduler to remember the jobs that are sent with these settings.
pub(in crate::cluster) fn keep_metrics(config: &mut SessionConfig) {
    *config = config.clone().with_ballista_job_name(ANALYZED);
}

pub(in crate::cluster) async fn forget_finished_jobs(jobs: Arc<dyn JobState>) -> Result<()> {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        // The state is in memory, so none of these calls fails.
        for job in jobs.get_jobs().await.unwrap_or_default() {
            if let Ok(Some(status)) = jobs.get_job_status(&job).await
                && has_expired(&status, timestamp_millis())
            {
                let _ = jobs.remove_job(&job).await;
            }
        }
    }
}

fn has_expired(job: &JobStatus, now: u64) -> bool {
    let (ended_at, kept) = match &job.status {
        Some(Status::Successful(it)) if job.job_name == ANALYZED => (it.ended_at, KEPT_FOR_METRICS),
        Some(Status::Successful(it)) => (it.ended_at, KEPT),
        Some(Status::Failed(it)) => (it.ended_at, KEPT),
        _ => return false,
    };
    Duration::from_millis(now.saturating_sub(ended_at)) > kept
}

#[cfg(test)]
mod tests {
    use ballista_core::serde::protobuf::{FailedJob, RunningJob, SuccessfulJob};

    use super::*;

    #[test]
    fn after_a_minute_only_running_and_analyzed_jobs_are_left() {
        let expired = |name: &str, status| {
            let job = JobStatus {
                job_name: name.into(),
                status: Some(status),
                ..JobStatus::default()
            };
            has_expired(&job, 60_000)
        };
        assert!(expired("", Status::Successful(SuccessfulJob::default())));
        assert!(expired(ANALYZED, Status::Failed(FailedJob::default())));
        assert!(!expired("", Status::Running(RunningJob::default())));
        assert!(!expired(
            ANALYZED,
            Status::Successful(SuccessfulJob::default())
        ));
    }
}
