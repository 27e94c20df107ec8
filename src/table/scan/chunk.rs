//! The rows of one fragment that are read together.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, UInt64Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{filter, take};
use arrow::datatypes::SchemaRef;
use datafusion::physical_plan::metrics::Count;

use crate::Result;
use crate::table::handle::Table;
use crate::table::reader::{HeldFiles, Reads, count};

/// What a scan did.
#[derive(Clone, Default)]
pub(crate) struct ScanCounters {
    /// Datasets that the stats ruled out.
    pub pruned: Count,
    pub reads: Reads,
}

/// Upper bounds for a chunk. One row may exceed `bytes`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ChunkSize {
    pub rows: usize,
    pub bytes: usize,
}

/// Some physical rows of one fragment, in order.
#[derive(Clone, Debug)]
pub(crate) struct Chunk {
    pub fragment: usize,
    ranges: Vec<Range<u64>>,
    /// Per row: the stats prove that it matches.
    pub(super) certain: BooleanBuffer,
    pub(super) files: Option<Arc<HeldFiles>>,
}

impl Chunk {
    pub(crate) fn new(fragment: usize, ranges: Vec<Range<u64>>) -> Self {
        let certain = BooleanBuffer::new_unset(count(&ranges) as usize);
        Self {
            fragment,
            ranges,
            certain,
            files: None,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.certain.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = u64> + '_ {
        self.ranges.iter().flat_map(Range::clone)
    }

    pub(crate) fn ranges(&self) -> &[Range<u64>] {
        &self.ranges
    }

    /// `len` rows of the chunk, from its `offset`th.
    pub(crate) fn slice(&self, offset: usize, len: usize) -> Self {
        let (mut skip, mut left) = (offset as u64, len as u64);
        let ranges = self.ranges.iter().filter_map(|range| {
            let start = range.end.min(range.start + skip);
            let end = range.end.min(start + left);
            (skip, left) = (skip - (start - range.start), left - (end - start));
            (start < end).then_some(start..end)
        });
        Self {
            fragment: self.fragment,
            ranges: ranges.collect(),
            certain: self.certain.slice(offset, len),
            files: self.files.clone(),
        }
    }

    /// The chunk's rows of `column`, which has all rows of the fragment.
    pub(super) fn pick(&self, column: &ArrayRef) -> Result<ArrayRef> {
        Ok(match self.ranges.as_slice() {
            [only] => column.slice(only.start as usize, self.len()),
            _ => take(column, &UInt64Array::from_iter_values(self.rows()), None)?,
        })
    }

    /// The rows whose bit in `mask` is set.
    pub(crate) fn keep(&self, mask: &BooleanBuffer) -> Result<Self> {
        let (mut ranges, mut offset) = (Vec::new(), 0);
        for range in &self.ranges {
            let len = (range.end - range.start) as usize;
            let kept = mask.slice(offset, len);
            let kept = kept.set_slices();
            ranges.extend(kept.map(|(a, b)| range.start + a as u64..range.start + b as u64));
            offset += len;
        }
        let as_array = |bits: &BooleanBuffer| BooleanArray::new(bits.clone(), None);
        let certain = filter(&as_array(&self.certain), &as_array(mask))?;
        Ok(Self {
            fragment: self.fragment,
            ranges,
            certain: certain.as_boolean().values().clone(),
            files: self.files.clone(),
        })
    }

    /// Cuts the chunk so that the leaves of `schema` stay within `size`.
    pub(super) async fn split(
        self,
        table: &Table,
        schema: &SchemaRef,
        size: ChunkSize,
        counters: &ScanCounters,
    ) -> Result<Vec<Self>> {
        if self.is_empty() || schema.fields().is_empty() {
            let offsets = (0..self.len()).step_by(size.rows);
            let piece = |offset| self.slice(offset, size.rows.min(self.len() - offset));
            return Ok(offsets.map(piece).collect());
        }
        let reader = table
            .reader(self.fragment, schema.clone(), &counters.reads)
            .await?;
        let mut offset = 0;
        let pieces = reader.split(&self.ranges, size.rows, size.bytes).await?;
        let pieces = pieces.into_iter().map(|ranges| {
            let certain = self.certain.slice(offset, count(&ranges) as usize);
            offset += certain.len();
            Self {
                fragment: self.fragment,
                ranges,
                certain,
                files: self.files.clone(),
            }
        });
        Ok(pieces.collect())
    }

    /// Reads the leaves of `schema`.
    pub(crate) async fn read(
        &self,
        table: &Table,
        schema: &SchemaRef,
        counters: &ScanCounters,
    ) -> Result<RecordBatch> {
        let reader = table
            .reader(self.fragment, schema.clone(), &counters.reads)
            .await?;
        reader.read(&self.ranges).await
    }
}

/// How many pieces of one partition are read ahead of their consumer.
pub(crate) const READ_AHEAD: usize = 2;
