//! Reads rows of one fragment as batches, from all its files.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use lance_table::format::Fragment;

use super::file::{FileLeaves, read_files};
use super::footer::Access;
use super::ranges::{BATCH_BYTES, BATCH_ROWS, count, cut, ranges};
use super::reads::Reads;
use super::row_sizes::RowSizes;
use crate::Result;
use crate::table::handle::Table;
use crate::table::schema::TableSchema;

/// A reader of some leaves of one fragment. Row numbers count deleted rows too.
#[derive(Clone)]
pub(crate) struct FragmentReader(Arc<OpenFragment>);

struct OpenFragment {
    schema: SchemaRef,
    files: Vec<FileLeaves>,
    sizes: RowSizes,
}

impl Table {
    /// A reader of `schema`, which is this table's schema or some of its leaves.
    pub(crate) async fn reader(
        &self,
        fragment: usize,
        schema: SchemaRef,
        reads: &Reads,
    ) -> Result<FragmentReader> {
        let fragment = self.fragment(fragment);
        FragmentReader::open(self.access(reads), self.table_schema(), fragment, schema).await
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
    pub async fn open(
        access: Access<'_>,
        table_schema: &TableSchema,
        fragment: &Fragment,
        schema: SchemaRef,
    ) -> Result<Self> {
        let files = FileLeaves::open_all(access, table_schema, fragment, &schema).await?;
        let sizes = RowSizes::new(access, table_schema, fragment, &schema, &files).await?;
        Ok(Self(Arc::new(OpenFragment {
            schema,
            files,
            sizes,
        })))
    }

    /// One batch of the rows in `ranges`, which are sorted. Leaves that the files lack are null.
    pub async fn read(&self, ranges: &[Range<u64>]) -> Result<RecordBatch> {
        read_files(&self.0.files, &self.0.schema, ranges).await
    }

    /// About how many bytes each row in `ranges` takes in memory.
    pub async fn row_bytes(&self, ranges: &[Range<u64>]) -> Result<Vec<u64>> {
        self.0.sizes.row_bytes(ranges).await
    }

    /// Cuts `ranges` into batches within both limits. A batch has at least one row.
    pub async fn split(
        &self,
        ranges: &[Range<u64>],
        max_rows: usize,
        max_bytes: usize,
    ) -> Result<Vec<Vec<Range<u64>>>> {
        let bytes = match count(ranges) {
            1 => vec![1],
            _ => self.row_bytes(ranges).await?,
        };
        let pieces = cut(ranges, &bytes, max_rows, max_bytes as u64);
        Ok(pieces.into_iter().map(|(ranges, _)| ranges).collect())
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
