//! The writer that users hold: open, then finished, aborted or failed.

use std::collections::HashSet;
use std::fmt;

use arrow::array::RecordBatch;

use super::edit::UniqueKeys;
use super::file::Staged;
use super::open_write::OpenWrite;
use super::options::WriteOptions;
use crate::nd::convert::Amended;
use crate::nd::{Notes, row_bytes};
use crate::table::handle::Table;
use crate::table::schema::names::RESTORE;
use crate::table::store::Location;
use crate::{Error, Result};

/// Writes datasets as data files, and commits them as one version.
///
/// Readers see nothing before [`finish`](Self::finish). Dropping the writer, or the future of a
/// call that has passed its checks, aborts it.
pub struct Writer {
    /// The reason why it is closed, if it is.
    state: Result<Box<OpenWrite>>,
    rows: u64,
}

/// The source of a dataset that is replaced, and whether it has groups.
pub type Replaced = (Option<String>, bool);

fn closed(reason: &str) -> Error {
    Error::InvalidArgument(format!("the writer is closed: it {reason}"))
}

impl Writer {
    /// Starts a write. It fails at once if the table's existence does not suit the mode.
    pub async fn new(location: impl Into<Location>, options: WriteOptions) -> Result<Self> {
        let write = OpenWrite::new(location.into(), options).await?;
        Ok(Self {
            state: Ok(Box::new(write)),
            rows: 0,
        })
    }

    /// Writes batches of nd-arrow data, one dataset per row.
    ///
    /// If they fail a check, none is written and the writer stays usable. If a data file cannot
    /// be written, the writer fails and commits nothing.
    pub async fn write(&mut self, batches: Vec<RecordBatch>) -> Result<()> {
        self.write_checked(batches, false).await.map(drop)
    }

    /// Like [`write`](Self::write), for batches that may also have the columns [`KEY`], [`SOURCE`]
    /// and [`RESTORE`], as those of [`Table::get`] do.
    ///
    /// Rows that share a key are the chunks of one dataset. To replace a dataset, and not add to
    /// it, also pass its key to [`remove_keys`](Self::remove_keys).
    ///
    /// [`KEY`]: crate::table::names::KEY
    /// [`SOURCE`]: crate::table::names::SOURCE
    /// [`RESTORE`]: crate::table::names::RESTORE
    pub async fn write_annotated(&mut self, batches: Vec<RecordBatch>) -> Result<()> {
        self.write_checked(batches, true).await.map(drop)
    }

    /// Either of the two. Returns notes on the datasets that have a key, by that.
    pub(crate) async fn write_checked(
        &mut self,
        batches: Vec<RecordBatch>,
        annotated: bool,
    ) -> Result<Vec<(String, Notes)>> {
        let mut accepted = self.open()?.check(batches, annotated).await?;
        let (mut write, notes) = (self.take()?, std::mem::take(&mut accepted.notes));
        let outcome = write.add(accepted).await;
        self.resume(write, outcome).await.map(|()| notes)
    }

    /// Ends this writer without a commit, and hands its files to another, which may be in another
    /// process. If that one never gets them, a clean-up removes them after seven days.
    pub async fn stage(&mut self) -> Result<Staged> {
        let mut write = self.take()?;
        let outcome = write.stage().await;
        self.close(write, outcome, "has staged its files").await
    }

    /// Adds what another writer to the same table has staged, after the datasets written so far.
    /// It is checked as a [`write`](Self::write) is.
    pub async fn adopt(&mut self, staged: Staged) -> Result<()> {
        self.adopt_checked(staged).await.map(drop)
    }

    /// The same. Returns notes on the datasets, under an empty key.
    pub(crate) async fn adopt_checked(&mut self, staged: Staged) -> Result<Vec<(String, Notes)>> {
        let mut accepted = self.open()?.check_staged(staged).await?;
        let (mut write, notes) = (self.take()?, std::mem::take(&mut accepted.notes));
        let outcome = write.add_staged(accepted).await;
        self.resume(write, outcome).await.map(|()| notes)
    }

    /// Marks the place to which [`rollback`](Self::rollback) returns.
    pub fn savepoint(&mut self) {
        self.state.iter_mut().for_each(|write| write.savepoint());
    }

    /// Keeps what was written since the savepoint.
    pub fn release(&mut self) {
        self.state
            .iter_mut()
            .for_each(|write| write.buffer.boundary = None);
    }

    /// Drops what was written since the savepoint.
    pub async fn rollback(&mut self) -> Result<()> {
        let mut write = self.take()?;
        let outcome = write.rollback().await;
        self.resume(write, outcome).await
    }

    /// Removes the table's rows with these keys, in the version that adds this writer's.
    pub fn remove_keys(&mut self, keys: Vec<String>) {
        if let Ok(write) = &mut self.state {
            (write.removed_keys).extend(keys.into_iter().map(|key| (key, None)));
        }
    }

    /// What a dataset with `key` would replace. That is from before the writer began, so the source
    /// of an ingest that comes between does not vouch for the dataset.
    pub(crate) async fn replaced(&self, key: &str) -> Result<Option<Replaced>> {
        let write = self.open()?;
        if key.is_empty() || write.removed_keys.contains_key(key) {
            return Err(Error::InvalidArgument(match key {
                "" => "a key cannot be empty".into(),
                _ => format!("this writer has written a dataset with the key '{key}' already"),
            }));
        }
        let Some(base) = &write.base else {
            return Ok(None);
        };
        let found = match base.origin_of(key).await {
            // A clean-up may have removed the files of that version.
            Err(Error::Damaged(_)) => base.latest().await?.origin_of(key).await,
            found => found,
        };
        let replaced = found?.map(|(source, record)| {
            let has_groups = Amended::of(record.as_deref())?.is_some_and(|it| it.has_groups());
            Ok((source, has_groups))
        });
        replaced.transpose()
    }

    /// Whether it adds to a table that has lossless records.
    pub(crate) fn adds_to_records(&self) -> bool {
        let base = self.open().ok().and_then(|it| it.base.as_ref());
        base.is_some_and(|it| it.field(RESTORE).is_some())
    }

    /// Like [`Self::remove_keys`], for pairs of key and source: a row that has the key from another source stays.
    #[cfg(feature = "netcdf")]
    pub(crate) fn remove_sources(&mut self, sources: Vec<(String, String)>) {
        if let Ok(write) = &mut self.state {
            for (key, source) in sources {
                write.removed_keys.entry(key).or_insert(Some(source));
            }
        }
    }

    /// Whether `batches` end in a dataset that is too large to share a fragment with the next.
    /// Then a [`flush`](Self::flush) after them changes no fragment.
    pub(crate) fn ends_fragment(&self, batches: &[RecordBatch]) -> bool {
        let last = batches.last().filter(|batch| batch.num_rows() > 0);
        let last = last.map(|batch| row_bytes(&batch.slice(batch.num_rows() - 1, 1))[0]);
        (self.open().ok().zip(last)).is_some_and(|(it, bytes)| it.buffer.fills_fragment(bytes))
    }

    /// Waits until all datasets so far are in files, and none is held in memory.
    pub async fn flush(&mut self) -> Result<()> {
        let mut write = self.take()?;
        let outcome = write.flush().await;
        self.resume(write, outcome).await
    }

    /// The number of datasets written so far.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// Commits all that was written. The writer is closed afterwards, also after an error.
    pub async fn finish(&mut self) -> Result<Table> {
        let mut write = self.take()?;
        let outcome = write.finish().await;
        self.close(write, outcome, "has finished").await
    }

    /// Like [`finish`](Self::finish), but a row loses its key if that is `unfit`, or if the table
    /// has it and keeps it. Also returns the number of those rows.
    pub(crate) async fn finish_with_unique_keys(
        &mut self,
        unfit: HashSet<String>,
    ) -> Result<(Table, u64)> {
        let mut write = self.take()?;
        write.unique_keys = Some(UniqueKeys::new(unfit, write.removed_keys.keys()));
        let outcome = write.finish().await;
        let stripped = write.unique_keys.as_ref().map_or(0, |keys| keys.stripped);
        Ok((self.close(write, outcome, "has finished").await?, stripped))
    }

    /// Drops all that was written, and removes its files.
    pub async fn abort(&mut self) -> Result<()> {
        let write = self.take()?;
        self.close(write, Ok(()), "was aborted").await
    }

    /// Whether it takes more rows: it does after a refusal, and not after a failure.
    #[cfg(feature = "netcdf")]
    pub(crate) fn is_open(&self) -> bool {
        self.state.is_ok()
    }

    fn open(&self) -> Result<&OpenWrite> {
        self.state.as_deref().map_err(Error::clone)
    }

    /// If the caller's future is dropped while it holds the state, the writer stays closed.
    fn take(&mut self) -> Result<Box<OpenWrite>> {
        self.open()?;
        std::mem::replace(&mut self.state, Err(closed("was interrupted")))
    }

    async fn resume(&mut self, write: Box<OpenWrite>, outcome: Result<()>) -> Result<()> {
        if outcome.is_err() {
            return self.close(write, outcome, "has failed").await;
        }
        self.rows = write.buffer.rows();
        self.state = Ok(write);
        Ok(())
    }

    async fn close<T>(
        &mut self,
        mut write: Box<OpenWrite>,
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
        while write.buffer.settle().await.is_err() {}
        write.litter.clear().await;
        outcome
    }
}

impl fmt::Debug for Writer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = if self.state.is_ok() { "open" } else { "closed" };
        write!(f, "Writer({state}, {} datasets)", self.rows)
    }
}
