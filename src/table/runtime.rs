//! The runtime of the [default session](Session::global), for work that has no table yet.

use tokio::runtime::Handle;

use super::session::Session;
use crate::Result;

/// The runtime, started on first use. It is an error in a forked process.
pub fn handle() -> Result<Handle> {
    Session::global().runtime().handle()
}

/// Runs `work` on it, from any executor. A panic becomes an error.
pub async fn run<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    Session::global().runtime().run(work).await
}

/// Runs `work` on it and waits for that. Safe on any thread, async or not.
pub fn block_on<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    Session::global().runtime().block_on(work)
}

/// Has Lance read now, and never again, the environment variables that size its pool of encoders.
pub fn size_cpu_pool() {
    lance_core::utils::tokio::get_num_compute_intensive_cpus();
}
