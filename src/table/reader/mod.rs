//! Reads chosen leaves and rows of one fragment.
//!
//! This goes to Lance's data files directly. Lance's scanner plans anew for each request, reads
//! gigabytes ahead, and does not say which file it failed on.

mod bounds;
mod direct;
mod file;
mod footer;
mod handle;
mod io;
mod read_back;
mod reads;
mod split;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::SchemaRef;
use futures::future::try_join_all;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use lance_table::format::{DataFile, Fragment};

pub(crate) use direct::{Items, ListLeaf};
use file::FilePart;
pub(crate) use footer::Access;
pub(crate) use read_back::read_back;
pub(crate) use reads::Reads;
pub(crate) use split::cut;

use super::Table;
use super::fit::fit;
use super::layout::{Layout, leaf_ids};
use crate::Result;

/// The size of a batch where nobody asks for another.
pub(crate) const BATCH_BYTES: usize = 8 << 20;
/// The most rows in such a batch.
pub(crate) const BATCH_ROWS: usize = 1 << 16;

/// A reader of some leaves of one fragment. Row numbers count deleted rows too.
#[derive(Clone)]
pub(crate) struct FragmentReader(Arc<Parts>);

struct Parts {
    schema: SchemaRef,
    files: Vec<FilePart>,
    sizes: split::Sizes,
}

impl Table {
    pub(super) fn access<'a>(&'a self, reads: &'a Reads) -> Access<'a> {
        Access {
            store: self.store(),
            reads,
            is_thorough: self.is_thorough,
        }
    }

    /// The file of a fragment that holds the leaf under `child` of `column`, and its place there.
    fn leaf_of(&self, fragment: usize, column: &str, child: &str) -> Option<(&DataFile, u32)> {
        let id = leaf_ids(self.layout().stored_field(column)?.child(child)?)[0];
        self.fragment(fragment).files.iter().find_map(|file| {
            let at = file.fields.iter().position(|&held| held == id)?;
            Some((file, u32::try_from(*file.column_indices.get(at)?).ok()?))
        })
    }

    /// A reader of `schema`, which is this table's schema or a narrowing of it.
    pub(crate) async fn reader(
        &self,
        fragment: usize,
        schema: SchemaRef,
        reads: &Reads,
    ) -> Result<FragmentReader> {
        let fragment = self.fragment(fragment);
        FragmentReader::open(self.access(reads), self.layout(), fragment, schema).await
    }

    /// The rows of a fragment that are not deleted, in batches of the usual size.
    pub(crate) async fn read_live(
        &self,
        fragment: usize,
        schema: SchemaRef,
    ) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let live = ranges(&self.live_rows(fragment).await?);
        let reader = self.reader(fragment, schema, &Reads::default()).await?;
        Ok(reader.stream(live, BATCH_ROWS, BATCH_BYTES))
    }
}

impl FragmentReader {
    pub(super) async fn open(
        access: Access<'_>,
        layout: &Layout,
        fragment: &Fragment,
        schema: SchemaRef,
    ) -> Result<Self> {
        let files = FilePart::open_all(access, layout, fragment, &schema).await?;
        let sizes = split::Sizes::new(access, layout, fragment, &schema, &files).await?;
        Ok(Self(Arc::new(Parts {
            schema,
            files,
            sizes,
        })))
    }

    /// One batch of the rows in `ranges`, which are sorted. Leaves that the files lack are null.
    pub async fn read(&self, ranges: &[Range<u64>]) -> Result<RecordBatch> {
        read_files(&self.0.files, &self.0.schema, ranges).await
    }

    /// The rows in `ranges`, in order, reading one batch ahead.
    pub fn stream(
        &self,
        ranges: Vec<Range<u64>>,
        max_rows: usize,
        max_bytes: usize,
    ) -> BoxStream<'static, Result<RecordBatch>> {
        let reader = self.clone();
        let batches = async move {
            let pieces = reader.split(&ranges, max_rows, max_bytes).await?;
            let reads = stream::iter(pieces).map(move |piece| {
                let reader = reader.clone();
                async move { reader.read(&piece).await }
            });
            Result::<_>::Ok(reads.buffered(2))
        };
        stream::once(batches).try_flatten().boxed()
    }
}

async fn read_files(
    files: &[FilePart],
    schema: &SchemaRef,
    ranges: &[Range<u64>],
) -> Result<RecordBatch> {
    let rows = count(ranges) as usize;
    let files = if rows == 0 { &[] } else { files };
    let parts = try_join_all(files.iter().map(|file| file.read(ranges))).await?;
    fit(&parts, schema, rows)
}

/// The runs of rows that are set.
pub(crate) fn ranges(rows: &BooleanBuffer) -> Vec<Range<u64>> {
    let runs = rows.set_slices();
    runs.map(|(start, end)| start as u64..end as u64).collect()
}

/// The first `rows` rows, as ranges.
pub(crate) fn first_rows(rows: u64) -> Vec<Range<u64>> {
    std::iter::once(0..rows).collect()
}

/// The number of rows in `ranges`.
pub(crate) fn count(ranges: &[Range<u64>]) -> u64 {
    ranges.iter().map(|range| range.end - range.start).sum()
}

/// `ranges`, cut at the ascending `starts`, and grouped by the position of the start before them.
/// The first of `starts` is 0, and the last lies past all rows.
fn within(starts: &[u64], ranges: &[Range<u64>]) -> Vec<(usize, Vec<Range<u64>>)> {
    let mut groups: Vec<(usize, Vec<Range<u64>>)> = Vec::new();
    for range in ranges {
        let mut start = range.start;
        while start < range.end {
            let group = starts.partition_point(|first| *first <= start) - 1;
            let end = range.end.min(starts[group + 1]);
            match groups.last_mut() {
                Some((last, ranges)) if *last == group => ranges.push(start..end),
                _ => groups.push((group, std::iter::once(start..end).collect())),
            }
            start = end;
        }
    }
    groups
}
