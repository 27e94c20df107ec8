//! Fetches ranges of a data file from an object store, in few requests that run side by side.
//!
//! A small file is fetched whole, and kept while it has a reader. Of a large one, the ranges that
//! are wanted at the same time are merged where they are near, and split where they are long.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::{BoxFuture, FutureExt, TryFutureExt, ready};
use object_store::path::Path;

use super::reads::Reads;
use crate::table::session::{Download, FileHandle, IoOptions, Task};
use crate::table::store::Store;
use crate::{Error, Result};

#[derive(Clone)]
pub(super) struct RemoteFile {
    pub store: Store,
    pub path: Path,
    pub size: u64,
    pub handle: Arc<FileHandle>,
    pub reads: Reads,
}

impl RemoteFile {
    /// The bytes of each of `spans`, of which none is empty.
    pub fn read(self, spans: Vec<Range<u64>>) -> BoxFuture<'static, Result<Vec<Bytes>>> {
        if spans.is_empty() {
            return ready(Ok(Vec::new())).boxed();
        }
        self.reads.note_remote_read();
        let source = (self.whole()).ok_or_else(|| self.handle.downloads.gather(&spans));
        let read = async move {
            let downloads = match source {
                Ok(whole) => vec![whole],
                Err(gathering) => {
                    // Lets this task ask for its other leaves first.
                    tokio::task::yield_now().await;
                    let sent = self.handle.downloads.send(&gathering, |wanted| {
                        let requests = requests(wanted, &self.store.io).into_iter();
                        requests.map(|range| self.start(range)).collect()
                    });
                    sent.to_vec()
                }
            };
            let mut pieces = Vec::with_capacity(spans.len());
            for span in spans {
                // A failed reply stays with the handle, so later readers need another.
                let piece = assemble(span, &downloads).await;
                pieces.push(piece.inspect_err(|_| self.handle.retire())?);
            }
            Ok(pieces)
        };
        read.boxed()
    }

    /// Fetches the file, if it is small.
    pub async fn fetch_ahead(&self) {
        if let Some(whole) = self.whole()
            && whole.reply.await.is_err()
        {
            self.handle.retire();
        }
    }

    /// `None` if the file is large, or the session has no room for it.
    fn whole(&self) -> Option<Download> {
        if !self.store.io.is_small(self.size) {
            return None;
        }
        self.handle.downloads.whole(|| {
            let room = self.store.session().room_for_file(self.size)?;
            Some((self.start(0..self.size), room))
        })
    }

    fn start(&self, range: Range<u64>) -> Download {
        self.reads.add_bytes(range.end - range.start);
        // The handle will hold this task, which so must not hold the handle.
        let request = request(
            self.store.clone(),
            self.path.clone(),
            self.size,
            range.clone(),
        );
        let task = self.store.runtime().spawn(request);
        let reply = ready(task).and_then(Task::join).boxed().shared();
        Download { range, reply }
    }
}

/// One request for `range` of a file that should have `size` bytes.
async fn request(store: Store, path: Path, size: u64, range: Range<u64>) -> Result<Bytes> {
    let _permit = store.session().read_permits().acquire().await;
    let reply = store.download(&path, Some(range.clone())).await;
    match reply.map_err(Error::from) {
        Ok(bytes) if bytes.len() as u64 == range.end - range.start => Ok(bytes),
        Ok(_) => Err(store.cut_off(&path, size)),
        // A range past the end is refused in a way of each store's own.
        Err(error)
            if error.storage_cause().is_none()
                && matches!(store.size(&path).await, Ok(Some(found)) if found != size) =>
        {
            Err(store.cut_off(&path, size))
        }
        Err(error) => Err(store.unreadable(&path, error)),
    }
}

/// Ascending ranges that do not overlap, and cover `wanted`.
fn requests(mut wanted: Vec<Range<u64>>, options: &IoOptions) -> Vec<Range<u64>> {
    wanted.sort_unstable_by_key(|range| range.start);
    wanted.dedup_by(|next, merged| {
        let is_near = next.start <= merged.end.saturating_add(options.block_bytes);
        if is_near {
            merged.end = merged.end.max(next.end);
        }
        is_near
    });
    let split = |Range { start, end }: Range<u64>| {
        let parts = (end - start).div_ceil(options.max_request_bytes);
        let step = (end - start).div_ceil(parts);
        (0..parts).map(move |part| start + part * step..end.min(start + (part + 1) * step))
    };
    wanted.into_iter().flat_map(split).collect()
}

/// The bytes of `span`, out of ascending `downloads` that cover it. A part of a reply is copied:
/// a slice would keep all of it in memory, also from a cache.
async fn assemble(span: Range<u64>, downloads: &[Download]) -> Result<Bytes> {
    let first = downloads.partition_point(|it| it.range.end <= span.start);
    let end = downloads.partition_point(|it| it.range.start < span.end);
    if let [only] = &downloads[first..end]
        && only.range == span
    {
        return only.reply.clone().await;
    }
    let mut bytes = Vec::with_capacity((span.end - span.start) as usize);
    for Download { range, reply } in &downloads[first..end] {
        let within = |at: u64| (at.clamp(range.start, range.end) - range.start) as usize;
        bytes.extend_from_slice(&reply.clone().await?[within(span.start)..within(span.end)]);
    }
    Ok(bytes.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_ranges_are_merged_and_long_ones_split_evenly() {
        let options = IoOptions {
            block_bytes: 10,
            max_request_bytes: 100,
            download_retries: 0,
        };
        let wanted = vec![300..501, 20..30, 0..10, 22..25, 41..50];
        let expected = [0..30, 41..50, 300..367, 367..434, 434..501];
        assert_eq!(requests(wanted, &options), expected);
    }
}
