//! Waiting for async work from a Python thread.

use std::panic::AssertUnwindSafe;
use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::time::Duration;

use futures::FutureExt;
use lance_nd::internal::runtime;
use lance_nd::{Error, Result};
use pyo3::prelude::*;

use crate::errors::{OrRaise, from_panic, to_py};

const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// How long an interrupted call waits for its work to reach an await point and stop.
const STOP_TIMEOUT: Duration = Duration::from_secs(2);

/// Runs `future` on our runtime with the GIL released.
///
/// An exception from a signal handler, such as the `KeyboardInterrupt` of Ctrl-C, cancels it.
pub(crate) fn wait<T: Send + 'static>(
    py: Python<'_>,
    future: impl Future<Output = Result<T>> + Send + 'static,
) -> PyResult<T> {
    let (sender, mut receiver) = sync_channel(1);
    let future = AssertUnwindSafe(future.boxed()).catch_unwind();
    let task = runtime::handle().or_raise()?.spawn(async move {
        // Nobody listens after an interrupt.
        let _ = sender.send(future.await);
    });
    let mut receive = |timeout| {
        let receiver = &mut receiver;
        py.detach(move || receiver.recv_timeout(timeout))
    };
    loop {
        match receive(SIGNAL_INTERVAL) {
            Ok(outcome) => return outcome.map_err(from_panic)?.or_raise(),
            Err(RecvTimeoutError::Disconnected) => {
                return Err(to_py(Error::Internal("the runtime has stopped".into())));
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
        if let Err(interrupt) = py.check_signals() {
            task.abort();
            let _ = receive(STOP_TIMEOUT);
            return Err(interrupt);
        }
    }
}
