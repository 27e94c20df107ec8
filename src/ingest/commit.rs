//! Committing the rows of a run at intervals.

use std::time::{Duration, Instant};

use super::options::IngestOptions;
use crate::Result;
use crate::table::{Location, Table, WriteOptions, Writer};

/// The writer of a run, which is replaced by a new one after each commit.
pub(super) struct Committer {
    pub writer: Writer,
    /// The keys whose rows the next commit replaces. New ones too: another run may have added them.
    pub keys: Vec<String>,
    pub every: usize,
    interval: Duration,
    since: Instant,
    location: Location,
    next: WriteOptions,
    /// The latest version that the run has seen or made.
    pub table: Option<Table>,
}

impl Committer {
    pub async fn new(
        location: Location,
        table: Option<Table>,
        options: &IngestOptions,
    ) -> Result<Self> {
        Ok(Self {
            writer: Writer::new(&location, options.for_writer(&location, table.is_some())).await?,
            keys: Vec::new(),
            every: options.commit_every,
            interval: options.commit_interval,
            since: Instant::now(),
            next: options.for_writer(&location, true),
            location,
            table,
        })
    }

    pub async fn commit_if_due(&mut self) -> Result<()> {
        let is_due = self.keys.len() >= self.every || self.since.elapsed() >= self.interval;
        if is_due && !self.keys.is_empty() {
            self.finish(Vec::new()).await?;
            self.writer = Writer::new(&self.location, self.next.clone()).await?;
        }
        Ok(())
    }

    /// Commits, if there is anything to. A `missing` key goes only if it still has that source:
    /// another run may have stored a file under it since this one began.
    pub async fn finish(&mut self, missing: Vec<(String, String)>) -> Result<()> {
        if self.keys.is_empty() && missing.is_empty() {
            return self.writer.abort().await;
        }
        self.writer.remove_keys(std::mem::take(&mut self.keys));
        self.writer.remove_sources(missing);
        self.table = Some(self.writer.finish().await?);
        self.since = Instant::now();
        Ok(())
    }
}
