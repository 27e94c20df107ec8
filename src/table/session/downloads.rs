//! The requests that the readers of one data file in an object store share.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use bytes::Bytes;
use futures::future::{BoxFuture, Shared};
use tokio::sync::OwnedSemaphorePermit;

use crate::Result;

/// A request, and then its reply. Dropping the last clone cancels it.
#[derive(Debug, Clone)]
pub(crate) struct Download {
    pub range: Range<u64>,
    pub reply: Shared<BoxFuture<'static, Result<Bytes>>>,
}

/// Ranges that several readers want, until one of them sends the requests for all.
#[derive(Debug, Default)]
pub(crate) struct Gathering {
    wanted: Mutex<Vec<Range<u64>>>,
    sent: OnceLock<Vec<Download>>,
}

#[derive(Debug, Default)]
pub(crate) struct Downloads {
    /// With its share of the session's room for such files.
    whole: Mutex<Option<(Download, OwnedSemaphorePermit)>>,
    open: Mutex<Weak<Gathering>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Downloads {
    /// The request for the whole file, which `start` may make if there is none.
    pub fn whole(
        &self,
        start: impl FnOnce() -> Option<(Download, OwnedSemaphorePermit)>,
    ) -> Option<Download> {
        let mut whole = lock(&self.whole);
        if whole.is_none() {
            *whole = start();
        }
        whole.as_ref().map(|(download, _)| download.clone())
    }

    /// Adds `ranges` to those that are not yet asked for.
    pub fn gather(&self, ranges: &[Range<u64>]) -> Arc<Gathering> {
        let mut open = lock(&self.open);
        let gathering = open.upgrade().unwrap_or_default();
        *open = Arc::downgrade(&gathering);
        lock(&gathering.wanted).extend_from_slice(ranges);
        gathering
    }

    /// The requests of `gathering`. The first caller closes it, and makes them with `start`.
    pub fn send<'a>(
        &self,
        gathering: &'a Arc<Gathering>,
        start: impl FnOnce(Vec<Range<u64>>) -> Vec<Download>,
    ) -> &'a [Download] {
        gathering.sent.get_or_init(|| {
            *lock(&self.open) = Weak::new();
            start(std::mem::take(&mut lock(&gathering.wanted)))
        })
    }
}
