//! The byte ranges of a data file, checked against its checksums as they are read.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use futures::future::{BoxFuture, FutureExt, TryFutureExt, ready};
use lance_encoding::EncodingsIo;
use lance_table::format::DataFile;
use object_store::path::Path;

use super::ranges::count;
use super::read_at::{read_at, read_if_cached};
use super::reads::Reads;
use super::remote::RemoteFile;
use crate::table::session::{FileHandle, Task};
use crate::table::store::{BlockChecksums, Store};
use crate::{Error, Result};

/// Ranges nearer than this are read as one.
const GAP: u64 = 2048;

/// Clones share it. Its errors name the file.
#[derive(Debug, Clone)]
pub(super) struct FileIo {
    pub file: Arc<OpenFile>,
    /// Without these, nothing is checked.
    pub blocks: Option<BlockChecksums>,
}

#[derive(Debug)]
pub(super) struct OpenFile {
    pub store: Store,
    pub path: Path,
    pub size: u64,
    pub handle: Arc<FileHandle>,
    pub reads: Reads,
    /// The first failure. One that passes through Lance loses its kind.
    pub failure: OnceLock<Error>,
}

impl OpenFile {
    pub async fn new(store: &Store, file: &DataFile, reads: &Reads) -> Result<Arc<Self>> {
        let path = store.data_file(&file.path);
        let handle = store.file_handle(&path);
        let recorded = file.file_size_bytes.get().map(u64::from);
        let size = match (store.on_disk(&path), recorded) {
            (Some(on_disk), _) => {
                let open = || {
                    let file = File::open(on_disk)?;
                    file.metadata().map(|metadata| (file, metadata.len()))
                };
                let open = || {
                    store
                        .runtime()
                        .run_blocking(|| open().map_err(Error::from_disk))
                };
                let opened = handle.file.get_or_try_init(open).await;
                opened.map_err(|error| store.unreadable(&path, error))?.1
            }
            (None, Some(recorded)) => recorded,
            (None, None) => (store.size(&path).await?).ok_or_else(|| store.missing(&path))?,
        };
        if let Some(recorded) = recorded.filter(|recorded| *recorded != size) {
            handle.retire();
            return Err(store.damaged(&path, format_args!("it has {size} bytes, not {recorded}")));
        }
        reads.keep_open(&handle);
        Ok(Arc::new(Self {
            store: store.clone(),
            path,
            size,
            handle,
            reads: reads.clone(),
            failure: OnceLock::new(),
        }))
    }

    pub fn damaged(&self, cause: impl std::fmt::Display) -> Error {
        self.handle.retire();
        self.store.damaged(&self.path, cause)
    }

    fn cut_off(&self) -> Error {
        self.handle.retire();
        self.store.cut_off(&self.path, self.size)
    }

    pub fn remote(&self) -> RemoteFile {
        RemoteFile {
            store: self.store.clone(),
            path: self.path.clone(),
            size: self.size,
            handle: self.handle.clone(),
            reads: self.reads.clone(),
        }
    }

    /// Reads on this thread while the system has the bytes in memory, which is faster than asking
    /// another. Returns the spans so far.
    fn read_cached(&self, spans: &[Range<u64>]) -> Vec<Bytes> {
        let Some((file, _)) = self.handle.file.get() else {
            return Vec::new();
        };
        let read = |span: &Range<u64>| {
            let mut buffer = vec![0; (span.end - span.start) as usize];
            read_if_cached(file, &mut buffer, span.start).then(|| buffer.into())
        };
        spans.iter().map_while(read).collect()
    }

    async fn read_waiting(self: Arc<Self>, spans: Vec<Range<u64>>) -> Result<Vec<Bytes>> {
        let session = self.store.session().clone();
        let _permit = session.read_permits().acquire().await;
        let read = move || self.read_disk(&spans);
        session.runtime().run_blocking(read).await
    }

    fn read_disk(&self, spans: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let read = |(file, _): &(File, u64), span: &Range<u64>| {
            let mut buffer = vec![0; (span.end - span.start) as usize];
            match read_at(file, &mut buffer, span.start) {
                Ok(()) => Ok(buffer.into()),
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(self.cut_off()),
                Err(error) => Err(self.store.unreadable(&self.path, Error::from_disk(error))),
            }
        };
        let file = self.handle.file.get().into_iter().cycle();
        file.zip(spans)
            .map(|(file, span)| read(file, span))
            .collect()
    }
}

impl FileIo {
    /// The bytes of each range. This thread never waits. A disk is read at once, and an object store
    /// at the latest when the task has nothing else to ask of this file.
    pub fn read(&self, ranges: Vec<Range<u64>>) -> BoxFuture<'static, Result<Vec<Bytes>>> {
        let end = (self.blocks.as_ref()).map_or(self.file.size, |blocks| blocks.covered);
        if (ranges.iter()).any(|range| range.start > range.end || range.end > end) {
            let error = Error::Format("it refers to bytes past its end".into());
            return ready(Err(error)).boxed();
        }
        let spans = self.spans(&ranges);
        if self.file.store.is_remote() {
            let (io, pieces) = (self.clone(), self.file.remote().read(spans.clone()));
            let cut = move |pieces: Result<Vec<_>>| {
                io.noted(pieces.and_then(|pieces| io.cut(&ranges, &spans, &pieces)))
            };
            return pieces.map(cut).boxed();
        }
        self.file.reads.add_bytes(count(&spans));
        let mut pieces = self.file.read_cached(&spans);
        if pieces.len() == spans.len() {
            return ready(self.noted(self.cut(&ranges, &spans, &pieces))).boxed();
        }
        let io = self.clone();
        let task = self.file.store.runtime().spawn(async move {
            let rest = io.file.clone().read_waiting(spans[pieces.len()..].to_vec());
            pieces.extend(io.noted(rest.await)?);
            io.noted(io.cut(&ranges, &spans, &pieces))
        });
        ready(task).and_then(Task::join).boxed()
    }

    pub async fn read_one(&self, range: Range<u64>) -> Result<Bytes> {
        Ok(self.read(vec![range]).await?.pop().unwrap_or_default())
    }

    /// What to read for `ranges`: whole blocks, and none that is empty, as stores refuse those.
    fn spans(&self, ranges: &[Range<u64>]) -> Vec<Range<u64>> {
        let mut spans: Vec<Range<u64>> = Vec::new();
        for range in ranges.iter().filter(|range| !range.is_empty()) {
            let span = match &self.blocks {
                Some(blocks) => blocks.widen(range.clone()),
                None => range.clone(),
            };
            match spans.last_mut() {
                Some(last) if (last.start..=last.end + GAP).contains(&span.start) => {
                    last.end = last.end.max(span.end);
                }
                _ => spans.push(span),
            }
        }
        spans
    }

    /// Checks the `pieces` that were read for `spans`, and cuts `ranges` out of them.
    fn cut(
        &self,
        ranges: &[Range<u64>],
        spans: &[Range<u64>],
        pieces: &[Bytes],
    ) -> Result<Vec<Bytes>> {
        if let Some(blocks) = &self.blocks
            && let Some(start) = (spans.iter().zip(pieces))
                .find_map(|(span, piece)| blocks.first_wrong(span.start, piece))
        {
            let cause = format_args!("the checksum of the block at byte {start} is wrong");
            return Err(self.file.damaged(cause));
        }
        let mut at = 0;
        let cut = |range: &Range<u64>| {
            if range.is_empty() {
                return Bytes::new();
            }
            while range.start < spans[at].start || range.end > spans[at].end {
                at += 1;
            }
            let start = spans[at].start;
            pieces[at].slice((range.start - start) as usize..(range.end - start) as usize)
        };
        Ok(ranges.iter().map(cut).collect())
    }

    fn noted<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.inspect_err(|error| _ = self.file.failure.set(error.clone()))
    }
}

impl EncodingsIo for FileIo {
    fn submit_request(
        &self,
        ranges: Vec<Range<u64>>,
        _priority: u64,
    ) -> BoxFuture<'static, lance_core::Result<Vec<Bytes>>> {
        let wrap = |error: Error| lance_core::Error::external(Box::new(error));
        self.read(ranges).map_err(wrap).boxed()
    }
}
