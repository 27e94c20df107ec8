//! Aggregates the cells of one partition, and hands the groups on whenever they fill their memory.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::execution::memory_pool::MemoryReservation;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryFutureExt, TryStreamExt};

use super::aggregation::Aggregation;
use super::state::State;
use super::summary::Summary;
use crate::Result;
use crate::sql::physical_plan::formulas::Loaded;
use crate::sql::physical_plan::points::{Cursor, PointsReader};
use crate::table::scan::RowRange;

/// How many fragments are summarized at once.
const SUMMARIES_AT_ONCE: usize = 16;

/// The keys and states of one partition. A key may come several times.
pub(super) fn partial_states(
    reader: Arc<PointsReader>,
    aggregation: Arc<Aggregation>,
    memory: MemoryReservation,
) -> BoxStream<'static, Result<RecordBatch>> {
    let started = async move {
        let (summaries, rest) = summarize(&reader, &aggregation).await?;
        let partial = Partial {
            chunks: reader.chunks(rest),
            reader,
            aggregation,
            memory,
            unfinished: None,
            is_done: false,
        };
        Result::<_>::Ok(stream::iter(summaries).map(Ok).chain(partial.batches()))
    };
    started.try_flatten_stream().boxed()
}

/// The states that stats and shapes give, and the ranges for which they give none.
async fn summarize(
    reader: &Arc<PointsReader>,
    aggregation: &Arc<Aggregation>,
) -> Result<(Vec<RecordBatch>, Vec<RowRange>)> {
    let ranges = reader.run.ranges.clone();
    if Summary::of(reader, aggregation).is_none() {
        return Ok((Vec::new(), ranges));
    }
    let shared = (reader.clone(), aggregation.clone());
    let found = stream::iter(ranges).map(move |range| {
        let (reader, aggregation) = shared.clone();
        reader.run.scan.table.runtime().run(async move {
            match Summary::of(&reader, &aggregation) {
                Some(summary) => Ok(summary.states(&range).await?.ok_or(range)),
                None => Ok(Err(range)),
            }
        })
    });
    let mut found = found.buffered(SUMMARIES_AT_ONCE).boxed();
    let (mut summaries, mut rest) = (Vec::new(), Vec::new());
    while let Some(outcome) = found.try_next().await? {
        match outcome {
            Ok(states) => summaries.extend((states.num_rows() > 0).then_some(states)),
            Err(range) => rest.push(range),
        }
    }
    Ok((summaries, rest))
}

struct Partial {
    reader: Arc<PointsReader>,
    aggregation: Arc<Aggregation>,
    memory: MemoryReservation,
    chunks: BoxStream<'static, Result<Loaded>>,
    /// The chunk in which the groups last filled up.
    unfinished: Option<Cursor>,
    is_done: bool,
}

impl Partial {
    fn batches(self) -> BoxStream<'static, Result<RecordBatch>> {
        let rounds = stream::try_unfold(self, |mut partial| async move {
            if partial.is_done {
                return Result::<_>::Ok(None);
            }
            let batches = partial.next_groups().await?;
            Ok(Some((stream::iter(batches).map(Ok), partial)))
        });
        rounds.try_flatten().boxed()
    }

    async fn next_groups(&mut self) -> Result<Vec<RecordBatch>> {
        self.memory.free();
        let (run, memory) = (&self.reader.run, &self.memory);
        // Handing groups on is cheap, while the final phase would have to write its own to disk.
        let is_full = |bytes| bytes > run.memory_share() / 4 || memory.try_resize(bytes).is_err();
        let (mut state, _) = State::new(&self.aggregation, &run.scan)?;
        loop {
            let mut cursor = match self.unfinished.take() {
                Some(unfinished) => unfinished,
                None => match self.chunks.try_next().await? {
                    Some(loaded) => Cursor::new(&self.reader, loaded),
                    None => {
                        self.is_done = true;
                        break;
                    }
                },
            };
            if state.update(&mut cursor, is_full)? {
                self.unfinished = Some(cursor);
                break;
            }
        }
        state.finish(&self.aggregation.schema, run.batch_size)
    }
}
