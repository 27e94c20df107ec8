//! The byte ranges of a data file, as Lance's decoder asks for them.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use futures::future::{BoxFuture, FutureExt, ready};
use lance_encoding::EncodingsIo;
use object_store::path::Path;
use tokio::sync::Semaphore;

use crate::table::runtime::Task;
use crate::table::store::Store;
use crate::{Error, Result};

/// On a disk, ranges nearer than this are read in one call.
const GAP: u64 = 2048;

/// A wide table asks for thousands of ranges at once.
static REQUESTS: Semaphore = Semaphore::const_new(64);

/// A count of the bytes asked of storage. Clones share it.
#[derive(Debug, Clone, Default)]
pub(crate) struct BytesRead(Arc<AtomicU64>);

impl BytesRead {
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    pub(super) fn add(&self, bytes: u64) {
        self.0.fetch_add(bytes, Ordering::Relaxed);
    }
}

#[derive(Debug)]
pub(super) struct FileIo {
    store: Store,
    path: Path,
    size: u64,
    on_disk: Option<File>,
    bytes_read: BytesRead,
}

impl FileIo {
    pub fn open(
        store: &Store,
        path: &Path,
        size: u64,
        bytes_read: &BytesRead,
    ) -> std::io::Result<Self> {
        let on_disk = store.on_disk(path).map(File::open).transpose()?;
        // The size comes from a cached footer, which would hide that the file was cut off since.
        if let Some(file) = &on_disk
            && file.metadata()?.len() != size
        {
            return Err(std::io::Error::other(format!(
                "it should have {size} bytes"
            )));
        }
        Ok(Self {
            store: store.clone(),
            path: path.clone(),
            size,
            on_disk,
            bytes_read: bytes_read.clone(),
        })
    }

    /// Reads at once, on the calling thread: handing a small read to another costs more than it.
    fn read_disk(&self, file: &File, ranges: &[Range<u64>]) -> std::io::Result<Vec<Bytes>> {
        let mut pieces = Vec::with_capacity(ranges.len());
        for run in ranges.chunk_by(|a, b| a.end <= b.start && b.start <= a.end + GAP) {
            let (start, end) = (run[0].start, run[run.len() - 1].end);
            let mut buffer = vec![0; (end - start) as usize];
            read_at(file, &mut buffer, start)?;
            self.bytes_read.add(end - start);
            let buffer = Bytes::from(buffer);
            let within =
                |range: &Range<u64>| (range.start - start) as usize..(range.end - start) as usize;
            pieces.extend(run.iter().map(|range| buffer.slice(within(range))));
        }
        Ok(pieces)
    }

    fn read_remote(&self, ranges: Vec<Range<u64>>) -> Result<Task<Vec<Bytes>>> {
        self.bytes_read.add(super::count(&ranges));
        let (objects, path) = (self.store.objects.inner.clone(), self.path.clone());
        Task::spawn(async move {
            let _permit = REQUESTS.acquire().await;
            // Stores refuse an empty range.
            let wanted: Vec<_> = ranges.iter().filter(|r| !r.is_empty()).cloned().collect();
            let mut got = objects.get_ranges(&path, &wanted).await?.into_iter();
            let mut piece = |range: &Range<u64>| match range.is_empty() {
                true => Bytes::new(),
                false => got.next().unwrap_or_default(),
            };
            Ok(ranges.iter().map(&mut piece).collect())
        })
    }
}

impl EncodingsIo for FileIo {
    fn submit_request(
        &self,
        ranges: Vec<Range<u64>>,
        _priority: u64,
    ) -> BoxFuture<'static, lance::Result<Vec<Bytes>>> {
        let wrap = |error: Error| lance::Error::external(Box::new(error));
        if (ranges.iter()).any(|range| range.start > range.end || range.end > self.size) {
            let error = Error::Damaged("it refers to bytes past its end".into());
            return ready(Err(wrap(error))).boxed();
        }
        match &self.on_disk {
            Some(file) => ready(self.read_disk(file, &ranges).map_err(Into::into)).boxed(),
            None => {
                let task = self.read_remote(ranges);
                async move { task.map_err(wrap)?.join().await.map_err(wrap) }.boxed()
            }
        }
    }
}

#[cfg(unix)]
fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> std::io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, buffer, offset)
}

#[cfg(windows)]
fn read_at(file: &File, mut buffer: &mut [u8], mut offset: u64) -> std::io::Result<()> {
    while !buffer.is_empty() {
        let read = std::os::windows::fs::FileExt::seek_read(file, buffer, offset)?;
        if read == 0 {
            return Err(std::io::ErrorKind::UnexpectedEof.into());
        }
        buffer = &mut buffer[read..];
        offset += read as u64;
    }
    Ok(())
}
