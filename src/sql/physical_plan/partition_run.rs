//! One partition of a scan while it runs.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::physical_plan::metrics::Count;
use futures::stream::BoxStream;

use super::pushdown::Pushdown;
use crate::Result;
use crate::table::scan::{Chunk, ChunkSize, RowRange, ScanCounters, ScanDescription};

/// The values that a scan reads at once: enough to make a read cheap, and still in the CPU's cache
/// when they are used.
pub(super) const CHUNK_BYTES: usize = 8 << 20;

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
}

impl PartitionRun {
    /// The datasets that pass the stats and exact filters, in chunks sized for `leaves`.
    pub fn candidates(
        &self,
        leaves: SchemaRef,
        rows: usize,
        limit: Option<usize>,
    ) -> BoxStream<'static, Result<Chunk>> {
        let size = ChunkSize {
            rows,
            bytes: CHUNK_BYTES,
        };
        let (table, ranges) = (&self.scan.table, self.ranges.clone());
        self.pushdown
            .selection
            .candidates(table, ranges, leaves, size, limit, &self.counters)
    }

    /// Takes `bytes` from the host's memory pool until the reservation is dropped.
    pub fn reserve(&self, bytes: usize) -> Result<MemoryReservation> {
        let reservation = self.memory.new_empty();
        reservation.try_grow(bytes)?;
        Ok(reservation)
    }
}
