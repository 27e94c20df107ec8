//! The Tokio runtime that a session's work runs on, whatever runtime the caller has or lacks.

use std::num::NonZeroUsize;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};

use futures::FutureExt;
use tokio::runtime::{Builder, Handle};
use tokio::task::JoinHandle;

use crate::{Error, Result};

/// Planning recurses once per level of an expression. Untouched stack costs no memory.
const STACK_BYTES: usize = 64 << 20;

/// Its threads start on first use, and end with the last clone.
#[derive(Debug, Clone)]
pub(crate) struct Runtime(Arc<Threads>);

#[derive(Debug)]
struct Threads {
    count: Option<NonZeroUsize>,
    started: OnceLock<std::io::Result<tokio::runtime::Runtime>>,
}

/// Whether this process was forked from one that had started threads, ours or Lance's.
fn is_forked() -> bool {
    static OWNER: OnceLock<u32> = OnceLock::new();
    *OWNER.get_or_init(std::process::id) != std::process::id()
}

impl Runtime {
    pub fn new(count: Option<NonZeroUsize>) -> Self {
        let started = OnceLock::new();
        Self(Arc::new(Threads { count, started }))
    }

    /// Threads do not survive a fork, so a child gets an error instead of waiting for ever.
    pub fn handle(&self) -> Result<Handle> {
        if is_forked() {
            return Err(Error::InvalidArgument(
                "lance-nd cannot run in a process forked from one that has used it: \
                 start workers with the 'spawn' or 'forkserver' method"
                    .into(),
            ));
        }
        let started = self.0.started.get_or_init(|| {
            let mut builder = Builder::new_multi_thread();
            if let Some(count) = self.0.count {
                builder.worker_threads(count.get());
            }
            builder
                .thread_name("lance-nd")
                .thread_stack_size(STACK_BYTES)
                .enable_all()
                .build()
        });
        match started {
            Ok(runtime) => Ok(runtime.handle().clone()),
            Err(error) => Err(Error::Internal(format!("cannot start threads: {error}"))),
        }
    }

    /// Starts `work` at once.
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<Task<T>> {
        Ok(Task(self.handle()?.spawn(work)))
    }

    /// Runs `work` here, from any executor. A panic becomes an error.
    pub async fn run<T: Send + 'static>(
        self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        self.spawn(work)?.join().await
    }

    /// Runs blocking `work` away from the threads that serve I/O.
    pub async fn run_blocking<T: Send + 'static>(
        self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.handle()?.spawn_blocking(work).await?
    }

    /// Runs `work` here and waits for it. Safe on any thread, async or not.
    pub fn block_on<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let ours = self.handle()?;
        let (sender, receiver) = std::sync::mpsc::sync_channel(1);
        // A worker that waits must hand its queue on, or it could hold up the very task it waits
        // for.
        let on_our_worker = Handle::try_current().is_ok_and(|current| current.id() == ours.id());
        ours.spawn(async move {
            let result = AssertUnwindSafe(work).catch_unwind().await;
            let _ =
                sender.send(result.unwrap_or_else(|panic| Err(Error::from_panic(panic.as_ref()))));
        });
        let received = match on_our_worker {
            true => tokio::task::block_in_place(|| receiver.recv()),
            false => receiver.recv(),
        };
        received.map_err(|_| Error::Internal("the operation was cancelled".into()))?
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        match self.started.take() {
            Some(Ok(runtime)) if is_forked() => std::mem::forget(runtime),
            // The last clone may go inside a task, where waiting for the threads would panic.
            Some(Ok(runtime)) => runtime.shutdown_background(),
            _ => {}
        }
    }
}

/// Work in progress. Dropping it cancels the work.
#[derive(Debug)]
pub(crate) struct Task<T>(JoinHandle<Result<T>>);

impl<T> Task<T> {
    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }

    pub async fn join(mut self) -> Result<T> {
        (&mut self.0).await?
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        if !is_forked() {
            self.0.abort();
        }
    }
}
