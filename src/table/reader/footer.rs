//! Opens a data file: loads its footer and its checksums, and says what a failure in it means.

use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::{BoxFuture, ready};
use futures::{FutureExt, TryFutureExt};
use lance_core::deepsize::{Context, DeepSizeOf};
use lance_file::reader::FileReader;
use lance_io::scheduler::{ScanScheduler, SchedulerConfig};
use lance_table::format::DataFile;
use object_store::path::Path;

use super::io::{FileIo, OpenFile};
use super::metadata::FileMetadata;
use super::reads::Reads;
use crate::table::handle::Table;
use crate::table::store::{BlockChecksums, BlockHasher, FileChecksums, Store};
use crate::{Error, Result};

/// How much of a file is held at once while all of it is checked.
const STEP_BYTES: u64 = 8 << 20;

/// About how many times larger than its bytes a footer is once all its leaves are decoded.
const DECODED_SIZE: usize = 8;

#[derive(Clone)]
struct Footer {
    metadata: Arc<FileMetadata>,
    blocks: Option<BlockChecksums>,
}

/// Where data files are read, and how.
#[derive(Clone, Copy)]
pub(crate) struct Access<'a> {
    pub store: &'a Store,
    pub reads: &'a Reads,
    /// See [`Table::thorough`](crate::Table::thorough).
    pub is_thorough: bool,
}

impl Table {
    pub(crate) fn access<'a>(&'a self, reads: &'a Reads) -> Access<'a> {
        Access {
            store: self.store(),
            reads,
            is_thorough: self.is_thorough,
        }
    }
}

/// A data file that is ready to be decoded.
pub(super) struct Opened {
    pub io: FileIo,
    pub metadata: Arc<FileMetadata>,
}

impl Access<'_> {
    /// Opens `file`, which must have `rows` rows.
    pub(super) async fn open(self, file: &DataFile, rows: Option<usize>) -> Result<Opened> {
        let file = OpenFile::new(self.store, file, self.reads).await?;
        let is_checked =
            checksums(&file).is_some_and(|sums| self.is_thorough || sums.tail.is_some());
        let Footer { metadata, blocks } = footer(&file, is_checked).await?;
        if Some(metadata.num_rows as usize) != rows {
            return Err(file.damaged("its number of rows is wrong"));
        }
        let io = FileIo { file, blocks };
        Ok(Opened { io, metadata })
    }

    /// Reads all of `file`, and checks its size and the checksum of the whole, if it has one.
    pub(crate) async fn check_whole(self, file: &DataFile) -> Result<()> {
        // Another reader's handle may lead to a file that has been removed or replaced.
        (self.store.file_handle(&self.store.data_file(&file.path))).retire();
        let file = OpenFile::new(self.store, file, self.reads).await?;
        check_whole(&file).await.map(drop)
    }
}

fn checksums(file: &OpenFile) -> Option<FileChecksums> {
    FileChecksums::in_name(file.path.filename()?)
}

async fn footer(file: &Arc<OpenFile>, is_checked: bool) -> Result<Footer> {
    let key = file.store.cache_key(file.path.as_ref(), 0, is_checked);
    let cache = &file.store.session().caches().footers;
    if let Some(footer) = cache.get(&key) {
        return Ok(footer);
    }
    let _alone = file.handle.loading.lock().await;
    if let Some(footer) = cache.get(&key) {
        return Ok(footer);
    }
    let mut io = FileIo {
        file: file.clone(),
        blocks: None,
    };
    let mut ours = None;
    let tail = match checksums(file).and_then(|sums| sums.tail) {
        Some(expected) => {
            let start = file.size.saturating_sub(expected.bytes.into());
            let tail = io.read_one(start..file.size).await?;
            io.blocks = BlockChecksums::in_tail(&tail, start);
            if crc32fast::hash(&tail) != expected.checksum || io.blocks.is_none() {
                return Err(file.damaged("the checksum of its footer is wrong"));
            }
            if !file.reads.is_decoder_off() {
                ours = FileMetadata::in_tail(&tail, file.size);
            }
            tail
        }
        None => {
            if is_checked {
                io.blocks = check_whole(file).await?;
            }
            let start = (file.size).saturating_sub(file.store.objects.block_size() as u64);
            io.read_one(start..file.size).await?
        }
    };
    let blocks = io.blocks.as_ref().map_or(0, |it| it.checksums.len());
    let (metadata, bytes) = match ours {
        Some(ours) => (ours, (tail.len() - blocks) * DECODED_SIZE + 2 * blocks),
        None => parse_by_lance(&io, tail)
            .await
            .map(|(it, bytes)| (it, bytes + blocks))?,
    };
    let footer = Footer {
        metadata: Arc::new(metadata),
        blocks: io.blocks,
    };
    cache.insert(key, footer.clone(), bytes);
    Ok(footer)
}

/// The metadata of a file that ends in `tail`, and about its size in memory.
async fn parse_by_lance(io: &FileIo, tail: Bytes) -> Result<(FileMetadata, usize)> {
    let source = Arc::new(WithTail {
        io: io.clone(),
        tail,
    });
    let objects = io.file.store.objects.clone();
    let parsed = io.file.store.runtime().run(async move {
        let config = SchedulerConfig::max_bandwidth(&objects);
        let file = ScanScheduler::new(objects, config).open_reader(source);
        let parsed = FileReader::read_all_metadata(&file).await?;
        let bytes = parsed.deep_size_of();
        Ok((parsed.into(), bytes))
    });
    io.guarded(parsed).await
}

/// Returns checksums for its blocks, with which later reads are sure to see the same bytes.
async fn check_whole(file: &Arc<OpenFile>) -> Result<Option<BlockChecksums>> {
    let Some(expected) = checksums(file) else {
        return Ok(None);
    };
    let io = FileIo {
        file: file.clone(),
        blocks: None,
    };
    let mut hasher = BlockHasher::default();
    for start in (0..file.size).step_by(STEP_BYTES as usize) {
        hasher.update(
            &io.read_one(start..file.size.min(start + STEP_BYTES))
                .await?,
        );
    }
    let blocks = hasher.take_blocks();
    match hasher.whole.finalize() == expected.whole {
        true => Ok(Some(blocks)),
        false => Err(file.damaged("its checksum is wrong")),
    }
}

/// The outcome of `work`, with a panic as an error. Decoders can panic on damaged bytes.
pub(super) async fn caught<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let outcome = AssertUnwindSafe(work).catch_unwind().await;
    outcome.unwrap_or_else(|panic| Err(Error::from_panic(panic.as_ref())))
}

impl FileIo {
    /// After a decoder has failed: fails if storage or wrong bytes are to blame.
    pub async fn rule_out_damage(&self) -> Result<()> {
        match (self.file.failure.get(), &self.blocks) {
            (Some(failure), _) => Err(failure.clone()),
            (None, Some(_)) => Ok(()),
            (None, None) => check_whole(&self.file).await.map(drop),
        }
    }

    /// Runs one of Lance's decoders on this file, and says who is to blame if it fails.
    pub async fn guarded<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let error = match caught(work).await {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        self.rule_out_damage().await?;
        let OpenFile { store, path, .. } = self.file.as_ref();
        Err(match checksums(&self.file) {
            Some(_) => Error::Internal(format!(
                "table '{}': the file {} cannot be decoded ({error}). Its bytes are as they were \
                 written, so keep it, and report this as a fault in lance-nd",
                store.location,
                store.relative(path)
            )),
            None => self.file.damaged(error),
        })
    }
}

/// A file for Lance's parser of footers, with its end at hand.
#[derive(Debug)]
struct WithTail {
    io: FileIo,
    tail: Bytes,
}

impl DeepSizeOf for WithTail {
    fn deep_size_of_children(&self, _: &mut Context) -> usize {
        self.tail.len()
    }
}

impl lance_io::traits::Reader for WithTail {
    fn path(&self) -> &Path {
        &self.io.file.path
    }

    /// Lance starts with so many bytes from the end.
    fn block_size(&self) -> usize {
        self.tail.len()
    }

    fn io_parallelism(&self) -> usize {
        1
    }

    fn size(&self) -> BoxFuture<'_, object_store::Result<usize>> {
        ready(Ok(self.io.file.size as usize)).boxed()
    }

    fn get_range(&self, range: Range<usize>) -> BoxFuture<'static, object_store::Result<Bytes>> {
        let (io, size) = (self.io.clone(), self.io.file.size as usize);
        let tail_start = size - self.tail.len();
        if tail_start <= range.start && range.start <= range.end && range.end <= size {
            let within = range.start - tail_start..range.end - tail_start;
            return ready(Ok(self.tail.slice(within))).boxed();
        }
        let read = async move { io.read_one(range.start as u64..range.end as u64).await };
        let wrap = |error| object_store::Error::Generic {
            store: "lance-nd",
            source: Box::new(error),
        };
        read.map_err(wrap).boxed()
    }

    fn get_all(&self) -> BoxFuture<'_, object_store::Result<Bytes>> {
        self.get_range(0..self.io.file.size as usize)
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::Float32Array;

    use super::*;
    use crate::table::schema::{Leaves, leaf_ids};
    use crate::table::tests::{batch, variable};
    use crate::table::write::{WriteOptions, Writer};

    #[tokio::test]
    async fn a_leaf_is_decoded_when_it_is_used_and_as_lance_does_it() -> Result<()> {
        let folder = tempfile::tempdir().unwrap();
        let options = WriteOptions {
            stats: true,
            ..Default::default()
        };
        let mut writer = Writer::new(folder.path().to_str().unwrap(), options).await?;
        let values = Arc::new(Float32Array::from_iter_values((0..900).map(|n| n as f32)));
        let column = |name| variable(name, values.clone(), &[Some(400), None, Some(500)]);
        writer
            .write(batch(["a", "b", "c"].map(column).into()))
            .await?;
        let (table, reads) = (writer.finish().await?, Reads::default());
        let mut leaves = Leaves::default();
        leaves.add(&["b"]);
        table
            .reader(0, leaves.schema(&table.schema()), &reads)
            .await?;

        let file = &table.fragment(0).files[0];
        let Opened { io, metadata } = table.access(&reads).open(file, Some(3)).await?;
        assert_eq!(metadata.column_infos.count_decoded(), 3);

        let io = FileIo { blocks: None, ..io };
        let (expected, _) = parse_by_lance(&io, io.read_one(0..io.file.size).await?).await?;
        let described = |it: &FileMetadata| {
            let fields = it.file_schema.fields.iter();
            let fields: Vec<_> = fields.map(|field| (&field.name, leaf_ids(field))).collect();
            let columns: Vec<_> = (0..).map_while(|at| it.column_infos.get(at)).collect();
            format!("{} {fields:?} {columns:?}", it.num_rows)
        };
        assert_eq!(described(&metadata), described(&expected));
        assert_eq!(metadata.file_schema.metadata, expected.file_schema.metadata);
        Ok(())
    }
}
