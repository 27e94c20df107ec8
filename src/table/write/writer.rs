//! The writer that users hold: open, then finished, aborted or failed.

use std::collections::HashSet;
use std::fmt;

use arrow::array::RecordBatch;

use super::session::Session;
use super::{Staged, UniqueKeys, WriteOptions};
use crate::table::row_bytes::row_bytes;
use crate::table::{Location, Table};
use crate::{Error, Result};

/// Writes datasets as data files, and commits them as one version.
///
/// Readers see nothing before [`finish`](Self::finish). Dropping the writer, or the future of a
/// call that has passed its checks, aborts it.
pub struct Writer {
    /// The reason why it is closed, if it is.
    state: Result<Box<Session>>,
    rows: u64,
}

fn closed(reason: &str) -> Error {
    Error::InvalidArgument(format!("the writer is closed: it {reason}"))
}

impl Writer {
    /// Starts a write. It fails at once if the table's existence does not suit the mode.
    pub async fn new(location: impl Into<Location>, options: WriteOptions) -> Result<Self> {
        let session = Session::new(location.into(), options).await?;
        Ok(Self {
            state: Ok(Box::new(session)),
            rows: 0,
        })
    }

    /// Writes batches of nd-arrow data, one dataset per row.
    ///
    /// If they fail a check, none is written and the writer stays usable. If a data file cannot
    /// be written, the writer fails and commits nothing.
    pub async fn write(&mut self, batches: Vec<RecordBatch>) -> Result<()> {
        self.write_checked(batches, false).await
    }

    /// Like [`write`](Self::write), for batches that may hold keys, sources and records.
    #[doc(hidden)]
    pub async fn write_annotated(&mut self, batches: Vec<RecordBatch>) -> Result<()> {
        self.write_checked(batches, true).await
    }

    async fn write_checked(&mut self, batches: Vec<RecordBatch>, annotated: bool) -> Result<()> {
        let accepted = self.session()?.check(batches, annotated).await?;
        let mut session = self.take()?;
        let outcome = session.add(accepted).await;
        self.resume(session, outcome).await
    }

    /// Ends this writer without a commit, and hands its files to another, which may be in another
    /// process. If that one never gets them, a clean-up removes them after seven days.
    pub async fn stage(&mut self) -> Result<Staged> {
        let mut session = self.take()?;
        let outcome = session.stage().await;
        self.close(session, outcome, "has staged its files").await
    }

    /// Adds what another writer to the same table has staged, after the datasets written so far.
    /// It is checked as a [`write`](Self::write) is.
    pub async fn adopt(&mut self, staged: Staged) -> Result<()> {
        let accepted = self.session()?.check_staged(staged).await?;
        let mut session = self.take()?;
        let outcome = session.add_staged(accepted).await;
        self.resume(session, outcome).await
    }

    /// Marks the place to which [`rollback`](Self::rollback) returns.
    #[doc(hidden)]
    pub fn savepoint(&mut self) {
        self.state
            .iter_mut()
            .for_each(|session| session.savepoint());
    }

    /// Keeps what was written since the savepoint.
    #[doc(hidden)]
    pub fn release(&mut self) {
        self.state
            .iter_mut()
            .for_each(|session| session.buffer.boundary = None);
    }

    /// Drops what was written since the savepoint.
    #[doc(hidden)]
    pub async fn rollback(&mut self) -> Result<()> {
        let mut session = self.take()?;
        let outcome = session.rollback().await;
        self.resume(session, outcome).await
    }

    /// Removes the table's rows with these keys, in the version that adds this writer's.
    #[doc(hidden)]
    pub fn remove_keys(&mut self, keys: Vec<String>) {
        if let Ok(session) = &mut self.state {
            (session.removed_keys).extend(keys.into_iter().map(|key| (key, None)));
        }
    }

    /// The same for pairs of key and source: a row that has the key from another source stays.
    #[doc(hidden)]
    pub fn remove_sources(&mut self, sources: Vec<(String, String)>) {
        if let Ok(session) = &mut self.state {
            for (key, source) in sources {
                session.removed_keys.entry(key).or_insert(Some(source));
            }
        }
    }

    /// Whether `batches` end in a dataset that is too large to share a fragment with the next.
    /// Then a [`flush`](Self::flush) after them changes no fragment.
    #[doc(hidden)]
    pub fn ends_fragment(&self, batches: &[RecordBatch]) -> bool {
        let last = batches.last().filter(|batch| batch.num_rows() > 0);
        let last = last.map(|batch| row_bytes(&batch.slice(batch.num_rows() - 1, 1))[0]);
        (self.session().ok().zip(last)).is_some_and(|(it, bytes)| it.buffer.fills_fragment(bytes))
    }

    /// Waits until all datasets so far are in files, and none is held in memory.
    #[doc(hidden)]
    pub async fn flush(&mut self) -> Result<()> {
        let mut session = self.take()?;
        let outcome = session.flush().await;
        self.resume(session, outcome).await
    }

    /// The number of datasets written so far.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// Commits all that was written. The writer is closed afterwards, also after an error.
    pub async fn finish(&mut self) -> Result<Table> {
        let mut session = self.take()?;
        let outcome = session.finish().await;
        self.close(session, outcome, "has finished").await
    }

    /// Like [`finish`](Self::finish), but a row loses its key if that is `unfit`, or if the table
    /// has it. Also returns the number of those rows.
    pub(crate) async fn finish_with_unique_keys(
        &mut self,
        unfit: HashSet<String>,
    ) -> Result<(Table, u64)> {
        let mut session = self.take()?;
        session.unique_keys = Some(UniqueKeys::new(unfit));
        let outcome = session.finish().await;
        let stripped = session.unique_keys.as_ref().map_or(0, |keys| keys.stripped);
        Ok((
            self.close(session, outcome, "has finished").await?,
            stripped,
        ))
    }

    /// Drops all that was written, and removes its files.
    pub async fn abort(&mut self) -> Result<()> {
        let session = self.take()?;
        self.close(session, Ok(()), "was aborted").await
    }

    fn session(&self) -> Result<&Session> {
        self.state.as_deref().map_err(Error::clone)
    }

    /// If the caller's future is dropped while it holds the session, the writer stays closed.
    fn take(&mut self) -> Result<Box<Session>> {
        self.session()?;
        std::mem::replace(&mut self.state, Err(closed("was interrupted")))
    }

    async fn resume(&mut self, session: Box<Session>, outcome: Result<()>) -> Result<()> {
        if outcome.is_err() {
            return self.close(session, outcome, "has failed").await;
        }
        self.rows = session.buffer.rows();
        self.state = Ok(session);
        Ok(())
    }

    async fn close<T>(
        &mut self,
        mut session: Box<Session>,
        outcome: Result<T>,
        reason: &str,
    ) -> Result<T> {
        self.state = Err(match &outcome {
            Ok(_) => closed(reason),
            Err(error) => error
                .clone()
                .about("the writer is closed, after this failure"),
        });
        // A file that is still being written would appear after the others are removed.
        while session.buffer.settle().await.is_err() {}
        session.litter.clear().await;
        outcome
    }
}

impl fmt::Debug for Writer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = if self.state.is_ok() { "open" } else { "closed" };
        write!(f, "Writer({state}, {} datasets)", self.rows)
    }
}
