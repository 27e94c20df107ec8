//! Turns batches into the bytes of a Lance data file, with checksums.
//!
//! Lance's writer makes the footer. We place the pages ourselves: the checksums can only follow
//! the last of them, and a large one is then not copied.

use std::num::NonZero;
use std::sync::Arc;
use std::thread::available_parallelism;

use arrow::array::RecordBatch;
use bytes::Bytes;
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt, stream};
use lance_core::datatypes::Schema as LanceSchema;
use lance_encoding::decoder::{ColumnInfo, PageInfo};
use lance_encoding::encoder::{EncodedColumn, EncodedPage};
use lance_file::versions::create_lazy_writer;

use super::pages::Leaf;
use crate::table::schema::counts::note_counts;
use crate::table::schema::encoding::{Constraints, note_memory};
use crate::table::session::Runtime;
use crate::table::store::{BlockHasher, FILE_VERSION, MemoryWriter, Tail, file_name};
use crate::{Error, Result};

/// Each buffer of a page starts at a multiple of this.
const ALIGNMENT: usize = 64;

/// Smaller buffers are joined up to this size, to be written in fewer calls.
const PIECE_BYTES: usize = 1 << 20;

/// A data file in memory. Its name depends on all its bytes.
pub(super) struct Encoded {
    pub name: String,
    pub content: Vec<Bytes>,
}

/// `batches` have the columns of `schema`, in its order.
pub(super) async fn encode(
    runtime: Runtime,
    mut schema: LanceSchema,
    mut batches: Vec<RecordBatch>,
) -> Result<Encoded> {
    schema.validate()?;
    batches.retain(|batch| batch.num_rows() > 0);
    let rows = batches.iter().map(|batch| batch.num_rows() as u64).sum();
    let mut leaves = Vec::new();
    for (index, column) in schema.fields.iter().enumerate() {
        let arrays = batches.iter().map(|batch| batch.column(index).clone());
        let constraints = Constraints::of(column);
        note_counts(&mut schema.metadata, leaves.len(), column, arrays.clone());
        let own = Leaf::all_in(column, arrays.collect())?.into_iter();
        leaves.extend(own.map(|leaf| (leaf, constraints)));
    }
    // Each task is to hold the last reference to its values, and free them when it is done.
    drop(batches);
    let file_bytes = leaves.iter().map(|(leaf, _)| leaf.bytes()).sum();
    let (mut pages, mut tasks) = (Pages::default(), Vec::new());
    for (number, (leaf, constraints)) in leaves.into_iter().enumerate() {
        pages.by_leaf.push(Vec::new());
        if !leaf.is_sized_by_shapes() {
            note_memory(&mut schema.metadata, number, leaf.bytes(), rows);
        }
        let own = leaf.tasks(constraints, file_bytes, &runtime).into_iter();
        tasks.extend(own.map(|task| task.map_ok(move |pages| (number, pages)).boxed()));
    }
    let cores = available_parallelism().map_or(1, NonZero::get);
    let mut done = stream::iter(tasks).buffered(cores + 1);
    while let Some((leaf, made)) = done.try_next().await? {
        made.into_iter().for_each(|page| pages.add(leaf, page));
    }
    pages.finish(schema, rows).await
}

/// The start of a file, up to its checksums.
#[derive(Default)]
struct Pages {
    by_leaf: Vec<Vec<PageInfo>>,
    pieces: Vec<Bytes>,
    /// What follows the pieces.
    small: Vec<u8>,
    size: usize,
    hasher: BlockHasher,
}

impl Pages {
    fn add(&mut self, leaf: usize, page: EncodedPage) {
        let (previous, buffers) = (self.by_leaf[leaf].last(), page.data.into_iter());
        let info = PageInfo {
            num_rows: page.num_rows,
            // Its first row.
            priority: previous.map_or(0, |previous| previous.priority + previous.num_rows),
            encoding: page.description,
            buffer_offsets_and_sizes: buffers.map(|b| self.put(b.into_buffer())).collect(),
        };
        self.by_leaf[leaf].push(info);
    }

    /// Returns the buffer's offset and size.
    fn put(&mut self, buffer: arrow::buffer::Buffer) -> (u64, u64) {
        let (offset, size) = (self.size, buffer.len());
        let padding = &[0; ALIGNMENT][..size.next_multiple_of(ALIGNMENT) - size];
        self.hasher.update(&buffer);
        self.hasher.update(padding);
        self.size += size + padding.len();
        if self.small.len() + size > PIECE_BYTES {
            self.pieces.push(std::mem::take(&mut self.small).into());
        }
        match size > PIECE_BYTES {
            true => self.pieces.push(Bytes::from_owner(Owned(buffer))),
            false => self.small.extend_from_slice(&buffer),
        }
        self.small.extend_from_slice(padding);
        (offset as u64, size as u64)
    }

    async fn finish(mut self, schema: LanceSchema, rows: u64) -> Result<Encoded> {
        let columns = self.by_leaf.into_iter().zip(0..).map(|(pages, index)| {
            let encoding = EncodedColumn::default().encoding;
            Arc::new(ColumnInfo::new(index, pages.into(), Vec::new(), encoding))
        });
        let columns: Vec<_> = columns.collect();
        let tail = MemoryWriter::starting_at(self.size);
        let mut writer =
            create_lazy_writer(FILE_VERSION, Box::new(tail.clone()), Default::default())?;
        writer.initialize_with_external_columns(schema, &columns, rows)?;
        (writer.add_global_buffer(self.hasher.take_blocks().checksums)).await?;
        writer.finish().await?;
        let tail = tail.take();
        self.hasher.whole.update(&tail);
        let too_large = |_| Error::Internal("the footer of a data file exceeds 4 GiB".into());
        let described = Tail {
            bytes: tail.len().try_into().map_err(too_large)?,
            checksum: crc32fast::hash(&tail),
        };
        self.pieces.extend([self.small.into(), tail.into()]);
        Ok(Encoded {
            name: file_name(self.hasher.whole.finalize(), described),
            content: self.pieces,
        })
    }
}

struct Owned(arrow::buffer::Buffer);

impl AsRef<[u8]> for Owned {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
