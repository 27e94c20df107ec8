//! Holds the input until its partitions are whole. Where that does not pay, or the memory is
//! refused, DataFusion's sort takes over, which can spill.

use std::mem::replace;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::BatchCoalescer;
use arrow::datatypes::{Int64Type, SchemaRef};
use datafusion::common::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::metrics::Count;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::stretches::{Stretches, Windows};
use crate::sql::corrections::without_slices;

type Batches = BoxStream<'static, Result<RecordBatch>>;

/// Stretches must be so long on average, apart from the first few.
const LEAST_MEAN_LENGTH: usize = 8;
const FREE_STRETCHES: usize = 1 << 10;

/// A partition is copied into one batch, so it may not have more rows than this.
const MAX_PARTITION_ROWS: usize = 1 << 21;

/// The rows of `input` with the results of `windows`. `sorted` counts a turn to DataFusion's sort.
pub(super) fn windowed(
    windows: Arc<Windows>,
    by_dataset: bool,
    input: SendableRecordBatchStream,
    context: Arc<TaskContext>,
    sorted: Count,
) -> Batches {
    let consumer = MemoryConsumer::new("NdWindowExec").with_can_spill(true);
    let collector = Collector {
        memory: consumer.register(context.memory_pool()),
        schema: input.schema(),
        input: input.fuse().boxed(),
        waiting: None,
        windows,
        by_dataset,
        context,
        sorted,
    };
    let rounds = stream::try_unfold(Some(collector), |collector| async move {
        match collector {
            Some(collector) => collector.next_round().await.map(Some),
            None => Ok(None),
        }
    });
    rounds.try_flatten().boxed()
}

struct Collector {
    windows: Arc<Windows>,
    by_dataset: bool,
    schema: SchemaRef,
    input: Batches,
    /// The start of the next dataset, which came in one batch with the end of the last.
    waiting: Option<RecordBatch>,
    context: Arc<TaskContext>,
    memory: MemoryReservation,
    sorted: Count,
}

impl Collector {
    /// The results of some whole partitions, and the collector of the rest if there is any.
    async fn next_round(mut self) -> Result<(Batches, Option<Self>)> {
        let (mut held, mut first_dataset) = (Stretches::new(&self.windows)?, None);
        let mut is_last = true;
        while is_last {
            let batch = match self.waiting.take() {
                Some(batch) => batch,
                None if let Some(batch) = self.input.try_next().await? => batch,
                None => break,
            };
            let mut batch = without_slices(batch)?;
            if self.by_dataset && batch.num_rows() > 0 {
                let datasets = self.windows.keys[0].evaluate_to_sort_column(&batch)?.values;
                let datasets = datasets.as_primitive::<Int64Type>().values();
                let last = datasets[datasets.len() - 1];
                if *first_dataset.get_or_insert(datasets[0]) != last && !held.batches.is_empty() {
                    let whole = datasets.partition_point(|dataset| *dataset != last);
                    self.waiting = Some(batch.slice(whole, datasets.len() - whole));
                    (batch, is_last) = (batch.slice(0, whole), false);
                }
            }
            let is_refused = self.memory.try_grow(batch.get_array_memory_size()).is_err();
            held.add(&self.windows, batch)?;
            if is_refused || held.len() > FREE_STRETCHES + held.rows / LEAST_MEAN_LENGTH {
                return Ok((self.by_datafusion(held)?, None));
            }
        }
        let partitions = held.partitions();
        let rows = |places: &Vec<[usize; 3]>| places.iter().map(|[.., len]| len).sum::<usize>();
        if partitions.iter().any(|it| rows(it) > MAX_PARTITION_ROWS) {
            return Ok((self.by_datafusion(held)?, None));
        }

        let (windows, batch_size) = (
            self.windows.clone(),
            self.context.session_config().batch_size(),
        );
        let mut output = BatchCoalescer::new(windows.node.schema(), batch_size);
        let (mut partitions, memory) = (partitions.into_iter(), self.memory.take());
        let mut next = move || -> Result<Option<RecordBatch>> {
            let _held_until_the_end = &memory;
            while !output.has_completed_batch() {
                let Some(places) = partitions.next() else {
                    output.finish_buffered_batch()?;
                    break;
                };
                let slice =
                    |&[batch, start, len]: &[usize; 3]| held.batches[batch].slice(start, len);
                output
                    .push_batch(windows.compute(&places.iter().map(slice).collect::<Vec<_>>())?)?;
            }
            Ok(output.next_completed_batch())
        };
        let batches = stream::iter(std::iter::from_fn(move || next().transpose()));
        Ok((batches.boxed(), (!is_last).then_some(self)))
    }

    fn by_datafusion(self, held: Stretches) -> Result<Batches> {
        self.sorted.add(1);
        let earlier = stream::iter(held.batches.into_iter().chain(self.waiting)).map(Ok);
        let input = earlier
            .chain(self.input)
            .map(|batch| without_slices(batch?));
        let source = Arc::new(Source {
            schema: self.schema.clone(),
            batches: Mutex::new(input.boxed()),
        });
        let source = StreamingTableExec::try_new(self.schema, vec![source], None, [], false, None)?;
        let plan = self.windows.by_datafusion(Arc::new(source))?;
        Ok(plan.execute(0, self.context)?.boxed())
    }
}

/// Batches as the input of a plan that runs once.
struct Source {
    schema: SchemaRef,
    batches: Mutex<Batches>,
}

impl std::fmt::Debug for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Source")
    }
}

impl PartitionStream for Source {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut batches = self.batches.lock().unwrap_or_else(PoisonError::into_inner);
        let batches = replace(&mut *batches, stream::empty().boxed());
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches))
    }
}
