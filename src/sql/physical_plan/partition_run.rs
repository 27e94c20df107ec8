//! One partition of a scan while it runs.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::execution::memory_pool::{
    MemoryConsumer, MemoryPool, MemoryReservation, UnboundedMemoryPool,
};
use datafusion::physical_plan::metrics::Count;
use futures::stream::BoxStream;

use super::pushdown::Pushdown;
use crate::Result;
use crate::table::scan::{Chunk, ChunkSize, RowRange, ScanCounters, ScanDescription};

/// The values that a scan reads at once: enough to make a read cheap, and still in the CPU's cache
/// when they are used.
const CHUNK_BYTES: usize = 8 << 20;

/// Smaller reads cost more time than they save memory.
const LEAST_CHUNK_BYTES: usize = 1 << 19;

/// What the tasks of one partition share.
pub(crate) struct PartitionRun {
    pub scan: Arc<ScanDescription>,
    pub pushdown: Arc<Pushdown>,
    pub ranges: Vec<RowRange>,
    pub batch_size: usize,
    pub counters: ScanCounters,
    /// Datasets whose output columns were read.
    pub matched: Count,
    pub memory: MemoryReservation,
    /// The size of the pool that `memory` is from.
    pub memory_limit: usize,
}

impl PartitionRun {
    /// A run over `ranges` that counts in no metric and no memory pool.
    pub fn unobserved(
        scan: Arc<ScanDescription>,
        pushdown: Arc<Pushdown>,
        ranges: Vec<RowRange>,
    ) -> Self {
        let pool: Arc<dyn MemoryPool> = Arc::new(UnboundedMemoryPool::default());
        Self {
            scan,
            pushdown,
            ranges,
            batch_size: 1,
            counters: ScanCounters::default(),
            matched: Count::new(),
            memory: MemoryConsumer::new("sample").register(&pool),
            memory_limit: usize::MAX,
        }
    }

    /// This partition's part of the memory limit.
    pub fn memory_share(&self) -> usize {
        self.memory_limit / self.scan.partitions.len().max(1)
    }

    /// The values to read at once. A few chunks are under way, and leave most memory to others.
    pub fn chunk_bytes(&self) -> usize {
        (self.memory_share() / 32).clamp(LEAST_CHUNK_BYTES, CHUNK_BYTES)
    }

    /// The datasets of `ranges` that pass the stats and exact filters, in chunks sized for `leaves`.
    pub fn candidates(
        &self,
        ranges: Vec<RowRange>,
        leaves: SchemaRef,
        rows: usize,
        limit: Option<usize>,
    ) -> BoxStream<'static, Result<Chunk>> {
        let size = ChunkSize {
            rows,
            bytes: self.chunk_bytes(),
        };
        let table = &self.scan.table;
        self.pushdown
            .selection
            .candidates(table, ranges, leaves, size, limit, &self.counters)
    }

    /// Takes `bytes` from the host's memory pool until the reservation is dropped.
    pub fn reserve(&self, bytes: usize) -> Result<MemoryReservation> {
        let reservation = self.memory.new_empty();
        match reservation.try_grow(bytes) {
            // A sort above has filled the pool, and spills only once it is refused itself.
            Err(_) if self.memory_limit < usize::MAX && bytes <= self.memory_share() => {
                reservation.grow(bytes);
            }
            outcome => outcome?,
        }
        Ok(reservation)
    }
}
