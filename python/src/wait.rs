//! Waiting for async work from a Python thread.

use std::panic::AssertUnwindSafe;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel, sync_channel};
use std::time::Duration;

use futures::FutureExt;
use lance_nd::internal::runtime;
use lance_nd::{Error, Result};
use pyo3::prelude::*;
use tokio::sync::oneshot;

use crate::errors::{OrRaise, from_panic, to_py};

const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// How long an interrupted call waits for its work to reach an await point and stop.
const STOP_TIMEOUT: Duration = Duration::from_secs(2);

type Call = Box<dyn FnOnce(Python<'_>) -> PyResult<()> + Send>;

/// Has the thread that waits run Python code, in order. `None` says that the work has ended.
#[derive(Clone)]
pub(crate) struct Caller(Sender<Option<Call>>);

impl Caller {
    /// Queues `call` at once. An exception in it cancels the work, and is raised by the wait.
    pub fn call<T: Send + 'static, C>(&self, call: C) -> impl Future<Output = Result<T>> + use<T, C>
    where
        C: FnOnce(Python<'_>) -> PyResult<T> + Send + 'static,
    {
        let (sender, receiver) = oneshot::channel();
        let _ = self.0.send(Some(Box::new(move |py| {
            let _ = sender.send(call(py)?);
            Ok(())
        })));
        receiver.map(|reply| reply.map_err(|_| Error::Internal("Python has raised".into())))
    }
}

/// Runs `future` on our runtime with the GIL released.
///
/// An exception from a signal handler, such as the `KeyboardInterrupt` of Ctrl-C, cancels it.
pub(crate) fn wait<T: Send + 'static>(
    py: Python<'_>,
    future: impl Future<Output = Result<T>> + Send + 'static,
) -> PyResult<T> {
    wait_and_serve(py, |_| future)
}

/// Like [`wait`], for work that needs this thread now and then.
pub(crate) fn wait_and_serve<T: Send + 'static, F>(
    py: Python<'_>,
    work: impl FnOnce(Caller) -> F,
) -> PyResult<T>
where
    F: Future<Output = Result<T>> + Send + 'static,
{
    let ((caller, mut calls), (sender, receiver)) = (channel(), sync_channel(1));
    let future = AssertUnwindSafe(work(Caller(caller.clone())).boxed()).catch_unwind();
    let task = runtime::handle().or_raise()?.spawn(async move {
        // Nobody listens after an interrupt.
        let _ = sender.send(future.await);
        let _ = caller.send(None);
    });
    let stopped = || to_py(Error::Internal("the runtime has stopped".into()));
    let exception = loop {
        let calls = &mut calls;
        let served = match py.detach(move || calls.recv_timeout(SIGNAL_INTERVAL)) {
            Ok(Some(call)) => call(py),
            Ok(None) => {
                let outcome = receiver.recv().map_err(|_| stopped())?;
                return outcome.map_err(from_panic)?.or_raise();
            }
            Err(RecvTimeoutError::Disconnected) => return Err(stopped()),
            Err(RecvTimeoutError::Timeout) => Ok(()),
        };
        if let Err(exception) = served.and_then(|()| py.check_signals()) {
            break exception;
        }
    };
    task.abort();
    let _ = py.detach(move || receiver.recv_timeout(STOP_TIMEOUT));
    Err(exception)
}
