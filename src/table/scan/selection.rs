//! Finds the datasets that match a predicate, reading the cheapest leaves first.

use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::chunk::{Chunk, ChunkSize, READ_AHEAD, ScanCounters};
use super::partition::RowRange;
use super::ramp::ramped;
use super::stats::StatsStage;
use crate::Result;
use crate::table::handle::Table;
use crate::table::predicate::{Compiler, Condition, Translation};

/// The most rows whose stats and attributes are tested at once.
const WINDOW_ROWS: u64 = 1 << 16;

/// Bounds the values that a remainder holds at once.
const REMAINDER_SIZE: ChunkSize = ChunkSize {
    rows: WINDOW_ROWS as usize,
    bytes: 8 << 20,
};

/// A translated predicate, ready to run.
#[derive(Debug, Default)]
pub(crate) struct Selection {
    stats: Option<StatsStage>,
    exact: Vec<Condition>,
    tentative: Option<Condition>,
    remainder: Option<Condition>,
}

impl Selection {
    /// Compiles the stats filter, the exact filter and the remainder of `translation`.
    pub(crate) fn new(translation: &Translation, compiler: &Compiler) -> Result<Self> {
        Ok(Self {
            stats: StatsStage::new(&translation.stats, compiler)?,
            exact: compiler.all(&translation.exact)?.into_iter().collect(),
            tentative: compiler.all(&translation.tentative)?,
            remainder: compiler.all(&translation.remainder)?,
        })
    }

    /// Adds a condition that is applied before any other leaf is read.
    pub(crate) fn and(mut self, condition: Condition) -> Self {
        self.exact.push(condition);
        self
    }

    /// The rows of `ranges` that pass the stats filter and the exact filter, in order.
    ///
    /// The leaves of `output` stay within `size` in each chunk. Pass each to [`Self::confirm`].
    /// `limit` ends the stream early, unless a remainder may still drop rows.
    pub(crate) fn candidates(
        self: &Arc<Self>,
        table: &Arc<Table>,
        ranges: Vec<RowRange>,
        output: SchemaRef,
        size: ChunkSize,
        limit: Option<usize>,
        counters: &ScanCounters,
    ) -> BoxStream<'static, Result<Chunk>> {
        let windows = ranges.into_iter().flat_map(|RowRange { fragment, rows }| {
            let end = rows.end;
            rows.step_by(WINDOW_ROWS as usize)
                .map(move |start| RowRange {
                    fragment,
                    rows: start..end.min(start + WINDOW_ROWS),
                })
        });
        let limit = limit.filter(|_| self.remainder.is_none());
        let size = ChunkSize {
            rows: size.rows.min(limit.unwrap_or(usize::MAX)).max(1),
            ..size
        };
        let shared = (self.clone(), table.clone(), output, counters.clone());
        let searches = windows.map(move |window| {
            let (selection, table, output, counters) = shared.clone();
            table.runtime().run(async move {
                let files = table.hold_files(window.fragment);
                let mut rows = selection.search(&table, window, &counters).await?;
                if let Some(limit) = limit {
                    rows = rows.slice(0, rows.len().min(limit));
                }
                rows.files = (files.filter(|_| !rows.is_empty())).map(|files| {
                    files
                        .open_ahead(&table, rows.fragment, &counters.reads)
                        .into()
                });
                let mut chunks = Vec::new();
                for chunk in selection
                    .split_for_remainder(&table, rows, &counters)
                    .await?
                {
                    chunks.extend(chunk.split(&table, &output, size, &counters).await?);
                }
                Ok(stream::iter(chunks).map(Ok))
            })
        });
        let searches = ramped(searches, table.fragments_at_once(READ_AHEAD));
        let mut chunks = searches.try_flatten().boxed();
        let mut left = limit.unwrap_or(usize::MAX);
        let limited = stream::poll_fn(move |context| {
            if left == 0 {
                return std::task::Poll::Ready(None);
            }
            chunks.poll_next_unpin(context).map_ok(|chunk: Chunk| {
                left = left.saturating_sub(chunk.len());
                chunk
            })
        });
        limited.boxed()
    }

    /// The rows of a candidate chunk that also pass the remainder.
    pub(crate) async fn confirm(
        &self,
        table: &Table,
        chunk: Chunk,
        counters: &ScanCounters,
    ) -> Result<Chunk> {
        let doubtful = !&chunk.certain;
        let Some(remainder) = self
            .remainder
            .as_ref()
            .filter(|_| doubtful.count_set_bits() > 0)
        else {
            return Ok(chunk);
        };
        let values = chunk.keep(&doubtful)?;
        let values = values.read(table, &remainder.schema, counters).await?;
        let passed = remainder.evaluate(&values)?;
        let mut passed = passed.iter();
        let matches = chunk
            .certain
            .iter()
            .map(|certain| certain || passed.next() == Some(true));
        chunk.keep(&matches.collect())
    }

    async fn search(
        &self,
        table: &Table,
        window: RowRange,
        counters: &ScanCounters,
    ) -> Result<Chunk> {
        let RowRange { fragment, rows } = window;
        let mut chunk = Chunk::new(fragment, vec![rows.clone()]);
        if table.fragments()[fragment].deleted > 0 {
            let live = table.live_rows(fragment).await?;
            chunk = chunk.keep(&live.slice(rows.start as usize, chunk.len()))?;
        }
        if let Some(stats) = self.stats.as_ref().filter(|_| !chunk.is_empty()) {
            let verdict = stats.judge(table, &chunk, counters).await?;
            counters
                .pruned
                .add(chunk.len() - verdict.possible.count_set_bits());
            chunk.certain = verdict.certain;
            chunk = chunk.keep(&verdict.possible)?;
        }
        let exact = self.exact.iter().map(|condition| (condition, false));
        for (condition, is_tentative) in exact.chain(self.tentative.iter().map(|it| (it, true))) {
            let mut passed = Vec::with_capacity(chunk.len());
            let schema = &condition.schema;
            for piece in chunk
                .clone()
                .split(table, schema, REMAINDER_SIZE, counters)
                .await?
            {
                match condition.evaluate(&piece.read(table, schema, counters).await?) {
                    Ok(outcome) => passed.extend(&outcome),
                    Err(_) if is_tentative => {
                        passed.resize(passed.len() + piece.len(), true);
                        chunk.certain = BooleanBuffer::new_unset(chunk.len());
                    }
                    Err(error) => return Err(error),
                }
            }
            chunk = chunk.keep(&passed.into())?;
        }
        Ok(chunk)
    }

    async fn split_for_remainder(
        &self,
        table: &Table,
        chunk: Chunk,
        counters: &ScanCounters,
    ) -> Result<Vec<Chunk>> {
        match &self.remainder {
            Some(remainder) => {
                chunk
                    .split(table, &remainder.schema, REMAINDER_SIZE, counters)
                    .await
            }
            None => Ok(vec![chunk]),
        }
    }
}

#[async_trait]
impl RowSelector for Selection {
    async fn select(&self, table: &Table, fragment: usize) -> Result<BooleanBuffer> {
        let counters = ScanCounters::default();
        let rows = 0..table.fragments()[fragment].rows;
        let mut selected = vec![false; rows.end as usize];
        let candidates = self
            .search(table, RowRange { fragment, rows }, &counters)
            .await?;
        for chunk in self
            .split_for_remainder(table, candidates, &counters)
            .await?
        {
            for row in self.confirm(table, chunk, &counters).await?.rows() {
                selected[row as usize] = true;
            }
        }
        Ok(selected.into())
    }
}

/// Chooses rows. A commit asks it about the latest version, and again after each conflict.
#[async_trait]
pub(crate) trait RowSelector: Send + Sync {
    /// One bit for each row of the fragment. Those of deleted rows are ignored.
    async fn select(&self, table: &Table, fragment_index: usize) -> Result<BooleanBuffer>;
}
