//! What a run asks of Python. All of it is done on the thread that has called `ingest`.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use lance_nd::Result;
use lance_nd::internal::ingest::{GivenKey, Host, Parts, Reply, Task};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use super::library::reason;
use crate::errors::OrRaise;
use crate::wait::Caller;

pub(super) struct PyHost {
    pub caller: Caller,
    /// A Python `Host`.
    pub object: Arc<Py<PyAny>>,
    pub key_of: Arc<Py<PyAny>>,
}

/// What `read_task` returns.
#[derive(FromPyObject)]
enum Answer {
    Reason(String),
    Parts(Vec<PyBackedBytes>),
}

impl Host for PyHost {
    fn keys(&self, paths: Vec<String>) -> BoxFuture<'static, Result<Vec<GivenKey>>> {
        let key_of = self.key_of.clone();
        let keys = self.caller.call(move |py| {
            let key = |path| match key_of.bind(py).call1((path,)).and_then(|it| it.extract()) {
                Ok(key) => Ok(Ok(key)),
                Err(error) => reason(py, error).map(Err),
            };
            paths.into_iter().map(key).collect()
        });
        keys.boxed()
    }

    fn start(&self, task: Task) -> Reply<Parts> {
        let (host, caller) = (self.object.clone(), self.caller.clone());
        let submitted = caller.call(move |py| {
            let bytes = task.to_bytes().or_raise()?;
            host.call_method1(py, "submit", (bytes, task.is_risky(), task.patience()))
        });
        let reply = async move {
            let wait = submitted.await?;
            match caller
                .call(move |py| wait.bind(py).call0()?.extract())
                .await?
            {
                Answer::Reason(reason) => Ok(Err(reason)),
                Answer::Parts(bytes) => Parts::from_bytes(&bytes).map(Ok),
            }
        };
        reply.boxed()
    }

    fn progress(&self, done: u64, total: u64) {
        let host = self.object.clone();
        drop((self.caller).call(move |py| host.call_method1(py, "progress", (done, total))));
    }
}
