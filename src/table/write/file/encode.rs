//! Turns batches into the bytes of a Lance data file, with checksums.
//!
//! Lance's encoders make the pages, and its writer the footer. We lay the pages out ourselves: one
//! may need [mending](crate::table::reader::page_levels), the checksums can only follow the last of
//! them, and a large one is then not copied.

use std::sync::Arc;

use arrow::array::RecordBatch;
use bytes::Bytes;
use futures::TryStreamExt;
use futures::stream::FuturesOrdered;
use lance_core::datatypes::Schema as LanceSchema;
use lance_encoding::decoder::{ColumnInfo, PageInfo};
use lance_encoding::encoder::{
    BatchEncoder, EncodeTask, EncodedPage, EncodingOptions, OutOfLineBuffers,
};
use lance_encoding::repdef::RepDefBuilder;
use lance_file::versions::{create_lazy_writer, v2_2};

use super::long_row;
use crate::table::reader::restore_definition_levels;
use crate::table::schema::leaf_ids;
use crate::table::store::{BlockHasher, FILE_VERSION, MemoryWriter, Tail, file_name};
use crate::{Error, Result};

/// Each buffer of a page starts at a multiple of this.
const ALIGNMENT: usize = 64;

/// Smaller buffers are joined up to this size, to be written in fewer calls.
const PIECE_BYTES: usize = 1 << 20;

/// The columns that are encoded at once. Lance makes two bytes or more of levels for each value.
const ENCODING_BYTES: usize = 256 << 20;

/// A data file in memory. Its name depends on all its bytes.
pub(super) struct Encoded {
    pub name: String,
    pub content: Vec<Bytes>,
}

/// `batches` have the columns of `schema`, in its order.
pub(super) async fn encode(schema: LanceSchema, batches: Vec<RecordBatch>) -> Result<Encoded> {
    schema.validate()?;
    let strategy = v2_2::encoding_strategy(Default::default());
    let encoder = BatchEncoder::try_new(&schema, strategy.as_ref(), &EncodingOptions::default())?;
    let mut pages = Pages::new(encoder.num_columns() as usize);
    let mut encoders = encoder.field_encoders;
    // Only blobs use these, and we have none.
    let mut outside = OutOfLineBuffers::new(0, ALIGNMENT as u64);
    let (mut rows, is_one_batch) = (0, batches.len() == 1);
    for batch in batches.into_iter().filter(|batch| batch.num_rows() > 0) {
        let (_, mut columns, count) = batch.into_parts();
        let mut first_leaf = 0;
        for (field, column) in schema
            .fields
            .iter()
            .zip(&mut columns)
            .filter(|_| is_one_batch)
        {
            if let Some((page, rest)) = long_row::encode_values(field, column).await? {
                pages.add_whole_column(first_leaf, page)?;
                *column = rest;
            }
            first_leaf += leaf_ids(field).len() as u32;
        }
        let (mut tasks, mut bytes) = (Vec::new(), 0);
        for (encoder, column) in encoders.iter_mut().zip(columns) {
            bytes += column.get_buffer_memory_size();
            let levels = RepDefBuilder::default();
            tasks.extend(encoder.maybe_encode(column, &mut outside, levels, rows, count as u64)?);
            if bytes > ENCODING_BYTES {
                pages.add_all(std::mem::take(&mut tasks)).await?;
                bytes = 0;
            }
        }
        pages.add_all(tasks).await?;
        rows += count as u64;
    }
    let mut tasks = Vec::new();
    for encoder in &mut encoders {
        tasks.extend(encoder.flush(&mut outside)?);
    }
    pages.add_all(tasks).await?;

    let mut columns = Vec::new();
    for encoder in &mut encoders {
        for column in encoder.finish(&mut outside).await? {
            (column.final_pages.into_iter()).try_for_each(|page| pages.add(page))?;
            let buffers = column.column_buffers.into_iter();
            columns.push(Arc::new(ColumnInfo {
                index: columns.len() as u32,
                page_infos: std::mem::take(&mut pages.by_column[columns.len()]).into(),
                buffer_offsets_and_sizes: buffers.map(|b| pages.put(b.into_buffer())).collect(),
                encoding: column.encoding,
            }));
        }
    }
    if !outside.take_buffers().is_empty() {
        return Err(Error::Internal("Lance put values outside the pages".into()));
    }
    pages.finish(schema, &columns, rows).await
}

/// The start of a file, up to its checksums.
struct Pages {
    by_column: Vec<Vec<PageInfo>>,
    /// The columns that take no more pages.
    whole: Vec<u32>,
    pieces: Vec<Bytes>,
    /// What follows the pieces.
    small: Vec<u8>,
    size: usize,
    hasher: BlockHasher,
}

impl Pages {
    fn new(columns: usize) -> Self {
        Self {
            by_column: (0..columns).map(|_| Vec::new()).collect(),
            whole: Vec::new(),
            pieces: Vec::new(),
            small: Vec::new(),
            size: 0,
            hasher: BlockHasher::default(),
        }
    }

    async fn add_all(&mut self, tasks: Vec<EncodeTask>) -> Result<()> {
        let mut pages = FuturesOrdered::from_iter(tasks);
        while let Some(page) = pages.try_next().await? {
            self.add(page)?;
        }
        Ok(())
    }

    fn add_whole_column(&mut self, column_idx: u32, page: EncodedPage) -> Result<()> {
        self.add(EncodedPage { column_idx, ..page })?;
        self.whole.push(column_idx);
        Ok(())
    }

    fn add(&mut self, mut page: EncodedPage) -> Result<()> {
        if self.whole.contains(&page.column_idx) {
            return Ok(());
        }
        restore_definition_levels(&mut page)?;
        let buffers = page.data.into_iter();
        let info = PageInfo {
            num_rows: page.num_rows,
            priority: page.row_number,
            encoding: page.description,
            buffer_offsets_and_sizes: buffers.map(|b| self.put(b.into_buffer())).collect(),
        };
        self.by_column[page.column_idx as usize].push(info);
        Ok(())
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

    async fn finish(
        mut self,
        schema: LanceSchema,
        columns: &[Arc<ColumnInfo>],
        rows: u64,
    ) -> Result<Encoded> {
        let tail = MemoryWriter::starting_at(self.size);
        let mut writer =
            create_lazy_writer(FILE_VERSION, Box::new(tail.clone()), Default::default())?;
        writer.initialize_with_external_columns(schema, columns, rows)?;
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
