//! Holds all batches of a stream: the first in memory, and the rest in a temporary file.

use std::fs::File;
use std::io::BufWriter;

use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::disk_manager::RefCountedTempFile;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{StreamExt, TryStreamExt, stream};

const BYTES_IN_MEMORY: usize = 64 << 20;

pub(super) enum Failure {
    Source(DataFusionError),
    Disk(DataFusionError),
}

/// Reads `source` to its end, and returns the same batches.
pub(super) async fn spool(
    mut source: SendableRecordBatchStream,
    context: &TaskContext,
) -> Result<SendableRecordBatchStream, Failure> {
    let mut spool = Spool::default();
    while let Some(batch) = source.try_next().await.map_err(Failure::Source)? {
        spool.push(batch, context).map_err(Failure::Disk)?;
    }
    let rest = spool.file.map(Overflow::read).transpose();
    let rest = rest.map_err(Failure::Disk)?.into_iter().flatten();
    let batches = stream::iter(spool.memory).map(Ok).chain(stream::iter(rest));
    Ok(Box::pin(RecordBatchStreamAdapter::new(
        source.schema(),
        batches,
    )))
}

#[derive(Default)]
struct Spool {
    memory: Vec<RecordBatch>,
    bytes: usize,
    file: Option<Overflow>,
}

impl Spool {
    fn push(&mut self, batch: RecordBatch, context: &TaskContext) -> Result<()> {
        if self.bytes < BYTES_IN_MEMORY {
            self.bytes += batch.get_array_memory_size();
            self.memory.push(batch);
            return Ok(());
        }
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(Overflow::create(&batch, context)?),
        };
        Ok(file.writer.write(&batch)?)
    }
}

struct Overflow {
    file: RefCountedTempFile,
    writer: StreamWriter<BufWriter<File>>,
}

impl Overflow {
    fn create(first: &RecordBatch, context: &TaskContext) -> Result<Self> {
        let disk = &context.runtime_env().disk_manager;
        let file = disk.create_tmp_file("holding the result of a cluster")?;
        let writer = StreamWriter::try_new_buffered(file.inner().reopen()?, first.schema_ref())?;
        Ok(Self { file, writer })
    }

    fn read(self) -> Result<impl Iterator<Item = Result<RecordBatch>>> {
        let Self { file, mut writer } = self;
        writer.finish()?;
        writer.flush()?;
        let reader = StreamReader::try_new_buffered(file.inner().reopen()?, None)?;
        Ok(reader.map(move |batch| {
            // The file is removed when this is dropped.
            let _ = &file;
            Ok(batch?)
        }))
    }
}
