//! The Tokio runtime that our I/O runs on, whatever runtime the caller has or lacks.

use std::sync::OnceLock;

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::JoinHandle;

use crate::{Error, Result};

/// Planning recurses once per level of an expression. Untouched stack costs no memory.
const STACK_BYTES: usize = 64 << 20;

/// The runtime, started on first use. Its threads do not survive a fork, so a child of a
/// process that has started it gets an error instead of waiting for ever.
pub fn handle() -> Result<Handle> {
    static OWNER: OnceLock<u32> = OnceLock::new();
    static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();
    if *OWNER.get_or_init(std::process::id) != std::process::id() {
        return Err(Error::InvalidArgument(
            "lance-nd cannot run in a process forked from one that has used it: \
             start workers with the 'spawn' or 'forkserver' method"
                .into(),
        ));
    }
    let runtime = RUNTIME.get_or_init(|| {
        Builder::new_multi_thread()
            .thread_name("lance-nd")
            .thread_stack_size(STACK_BYTES)
            .enable_all()
            .build()
    });
    match runtime {
        Ok(runtime) => Ok(runtime.handle().clone()),
        Err(error) => Err(Error::Internal(format!("cannot start threads: {error}"))),
    }
}

/// Has Lance read now, and never again, the environment variables that size its pool of encoders.
pub fn size_cpu_pool() {
    lance_core::utils::tokio::get_num_compute_intensive_cpus();
}

/// Work in progress on our runtime. Dropping it cancels the work.
#[derive(Debug)]
pub(crate) struct Task<T>(JoinHandle<Result<T>>);

impl<T: Send + 'static> Task<T> {
    pub fn spawn(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<Self> {
        Ok(Self(handle()?.spawn(work)))
    }

    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }

    pub async fn join(mut self) -> Result<T> {
        (&mut self.0).await?
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        if handle().is_ok() {
            self.0.abort();
        }
    }
}

/// Runs `work` on our runtime, from any executor. A panic becomes an error.
pub async fn run<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    Task::spawn(work)?.join().await
}

/// Runs blocking `work` away from the threads that serve I/O.
pub(crate) async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    handle()?.spawn_blocking(work).await?
}

/// Runs `work` on our runtime and waits for it. Safe on any thread, async or not.
pub fn block_on<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let ours = handle()?;
    let (sender, receiver) = std::sync::mpsc::sync_channel(1);
    // A worker that waits must hand its queue on, or it could hold up the very task it waits for.
    let on_our_worker = Handle::try_current().is_ok_and(|current| current.id() == ours.id());
    ours.spawn(async move {
        let work = futures::FutureExt::catch_unwind(std::panic::AssertUnwindSafe(work));
        let result = work.await;
        let _ = sender.send(result.unwrap_or_else(|panic| Err(Error::from_panic(panic.as_ref()))));
    });
    let received = match on_our_worker {
        true => tokio::task::block_in_place(|| receiver.recv()),
        false => receiver.recv(),
    };
    received.map_err(|_| Error::Internal("the operation was cancelled".into()))?
}
