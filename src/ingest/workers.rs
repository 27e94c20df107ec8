//! Handing out tasks: to threads of our own, or to the workers of a host.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use futures::{FutureExt, TryFutureExt};
use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::sync::oneshot;

use super::host::{Hosting, Reply};
use super::read::{Fallback, read};
use super::task::{Outcome, Part, Parts, PendingFile, Reading, Route, Task};
use crate::netcdf::row_limit;
use crate::{Error, Result};

/// A batch costs the writer as much as some rows do. Each task on a cluster makes a fragment.
const FILES_PER_TASK: usize = 64;
const FILES_PER_LIBRARY_TASK: usize = 16;
const FILES_PER_STAGED_TASK: usize = 1000;
/// The readers recurse through the trees of a file.
const STACK_BYTES: usize = 16 << 20;

/// A task that has begun.
pub(super) struct Started {
    pub files: Vec<PendingFile>,
    pub reply: Reply<Vec<Step>>,
}

/// What there is to do about some consecutive files of a task.
pub(super) enum Step {
    Store(Outcome),
    Await(Started),
    Start(Vec<PendingFile>),
}

#[derive(Clone)]
pub(super) struct Workers(Arc<Shared>);

struct Shared {
    reading: Reading,
    hosting: Option<Hosting>,
    count: usize,
    /// Few threads that are always busy reuse their memory. Tokio's many would each keep some.
    threads: OnceLock<Result<ThreadPool>>,
}

impl Workers {
    pub fn new(reading: Reading, hosting: Option<Hosting>, count: usize) -> Self {
        Self(Arc::new(Shared {
            reading,
            hosting,
            count,
            threads: OnceLock::new(),
        }))
    }

    /// Tasks of at most `most` files, and enough of them for all workers.
    pub fn queue(&self, files: Vec<PendingFile>, most: usize) -> Queue {
        let usual = match files.first().map(|file| file.route) {
            _ if self.0.reading.is_on_cluster && !files.iter().any(|it| it.is_unstaged) => {
                FILES_PER_STAGED_TASK
            }
            Some(Route::Native) => FILES_PER_TASK,
            _ => FILES_PER_LIBRARY_TASK,
        };
        Queue {
            workers: self.clone(),
            length: usual
                .min(most)
                .min(files.len().div_ceil(self.0.count.saturating_mul(2))),
            waiting: files.into(),
            running: VecDeque::new(),
        }
    }

    fn start(&self, files: Vec<PendingFile>) -> Started {
        let reading = self.0.reading.clone();
        let is_ours = !reading.is_on_cluster && files.iter().all(|it| it.route == Route::Native);
        let task = Task {
            reading,
            files: files.clone(),
        };
        let workers = self.clone();
        let reply = match self.0.hosting.as_ref().filter(|_| !is_ours) {
            Some(hosting) => (hosting.host.start(task))
                .map_ok(move |parts| parts.map(|parts| workers.steps(parts)))
                .boxed(),
            None => {
                let running = self
                    .0
                    .reading
                    .files
                    .session
                    .runtime()
                    .spawn(workers.read(task));
                async { running?.join().await }.boxed()
            }
        };
        Started { files, reply }
    }

    fn threads(&self) -> Result<&ThreadPool> {
        let threads = self.0.threads.get_or_init(|| {
            let builder = ThreadPoolBuilder::new().num_threads(self.0.count);
            let builder = builder.thread_name(|_| "lance-nd-ingest".into());
            let started = builder.stack_size(STACK_BYTES).build();
            started.map_err(|error| Error::Internal(format!("cannot start threads: {error}")))
        });
        threads.as_ref().map_err(Error::clone)
    }

    async fn read(self, task: Task) -> Result<Result<Vec<Step>, String>> {
        let files = &self.0.reading.files;
        let fetched = files.prefetch(task.sources()).await;
        let (has_host, (sender, receiver)) = (self.0.hosting.is_some(), oneshot::channel());
        self.threads()?.spawn_fifo(move || {
            let fallback = if has_host {
                Fallback::Host
            } else {
                Fallback::Nobody
            };
            // Nobody listens if the run has ended.
            if !sender.is_closed() {
                let _ = sender.send(catch_unwind(AssertUnwindSafe(|| {
                    read(task, fetched, fallback)
                })));
            }
        });
        let parts = receiver
            .await
            .map_err(|error| Error::Internal(error.to_string()))?;
        let parts = parts.unwrap_or_else(|panic| Err(Error::from_panic(&*panic).to_string()));
        Ok(parts.map(|parts| self.steps(parts)))
    }

    /// The host begins on the first of some declined files at once, while earlier ones are stored.
    fn steps(&self, parts: Parts) -> Vec<Step> {
        let steps = parts.0.into_iter().flat_map(|part| match part {
            Part::Read(outcome) => vec![Step::Store(outcome)],
            Part::Declined(files) => {
                let mut queue = self.queue(files, usize::MAX);
                let first = queue
                    .next_task()
                    .map(|files| Step::Await(self.start(files)));
                first
                    .into_iter()
                    .chain([Step::Start(queue.waiting.into())])
                    .collect()
            }
            Part::Postponed(files) => vec![Step::Start(files)],
        });
        steps.collect()
    }
}

/// Gives tasks in order, and keeps a few running ahead of the one that it gives.
pub(super) struct Queue {
    workers: Workers,
    length: usize,
    waiting: VecDeque<PendingFile>,
    running: VecDeque<Started>,
}

impl Queue {
    fn next_task(&mut self) -> Option<Vec<PendingFile>> {
        let first = self.waiting.pop_front()?;
        let goes_alone = |file: &PendingFile| file.span.is_some() || file.doubt.is_some();
        let (mut weight, route) = (first.weight, first.route);
        let mut files = vec![first];
        while files.len() < self.length && !goes_alone(&files[0]) {
            let fits = |next: &mut PendingFile| {
                weight = weight.saturating_add(next.weight);
                weight <= self.workers.0.reading.task_bytes
                    && next.route == route
                    && !goes_alone(next)
            };
            match self.waiting.pop_front_if(fits) {
                Some(next) => files.push(next),
                None => break,
            }
        }
        Some(files)
    }

    /// Whether the next task may begin. A file may give four times its weight.
    fn has_room(&self) -> bool {
        let shared = &self.workers.0;
        let files = self.running.iter().flat_map(|task| &task.files);
        let weights = files.chain(self.waiting.front()).map(|file| file.weight);
        let fits = || weights.fold(0, u64::saturating_add) <= row_limit() / 4;
        self.running.is_empty()
            || (self.running.len() / 2 < shared.count && (shared.reading.is_on_cluster || fits()))
    }
}

impl Iterator for Queue {
    type Item = Started;

    fn next(&mut self) -> Option<Started> {
        while self.has_room()
            && let Some(files) = self.next_task()
        {
            self.running.push_back(self.workers.start(files));
        }
        self.running.pop_front()
    }
}
