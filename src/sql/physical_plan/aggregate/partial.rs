//! Aggregates the cells of one partition, and hands the groups on whenever they fill their memory.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::execution::memory_pool::MemoryReservation;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::state::{Aggregation, State};
use crate::Result;
use crate::nd::broadcast::Slabs;
use crate::sql::physical_plan::points::{Loaded, PointsReader};

pub(super) struct Partial {
    reader: Arc<PointsReader>,
    aggregation: Arc<Aggregation>,
    memory: MemoryReservation,
    chunks: BoxStream<'static, Result<Loaded>>,
    /// The chunk in which the groups last filled up, and its remaining cells.
    unfinished: Option<(Loaded, Slabs)>,
    is_done: bool,
}

impl Partial {
    pub(super) fn new(
        reader: Arc<PointsReader>,
        aggregation: Arc<Aggregation>,
        memory: MemoryReservation,
    ) -> Self {
        Self {
            chunks: reader.chunks(),
            reader,
            aggregation,
            memory,
            unfinished: None,
            is_done: false,
        }
    }

    /// The keys and states. A key comes again after each time that the groups are handed on.
    pub(super) fn batches(self) -> BoxStream<'static, Result<RecordBatch>> {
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
        let mut state = State::new(&self.aggregation, &run.scan.columns)?;
        loop {
            let (loaded, mut slabs) = match self.unfinished.take() {
                Some(unfinished) => unfinished,
                None => match self.chunks.try_next().await? {
                    Some(loaded) => {
                        let slabs = Slabs::new(loaded.runs.clone());
                        (loaded, slabs)
                    }
                    None => {
                        self.is_done = true;
                        break;
                    }
                },
            };
            if state.update(&self.reader, &loaded, &mut slabs, is_full)? {
                self.unfinished = Some((loaded, slabs));
                break;
            }
        }
        state.finish(&self.aggregation.schema, run.batch_size)
    }
}
