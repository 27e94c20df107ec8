//! What the reads of one scan share.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::SetOnce;

use crate::table::session::FileHandle;

/// Set to `off`, it leaves all pages to Lance's reader.
const DECODER_SWITCH: &str = "LANCE_ND_PAGE_DECODER";

/// A partition reads one fragment while it looks into the next.
const FILES_KEPT_OPEN: usize = 2;

/// Clones share it.
#[derive(Debug, Clone)]
pub(crate) struct Reads(Arc<Shared>);

impl Default for Reads {
    fn default() -> Self {
        Self(Arc::new(Shared::new()))
    }
}

#[derive(Debug, Default)]
struct Shared {
    bytes: AtomicU64,
    fallbacks: AtomicU64,
    is_decoder_off: bool,
    keeps_local_files: bool,
    recent_files: Mutex<VecDeque<Arc<FileHandle>>>,
    remote_read: SetOnce<()>,
}

impl Shared {
    fn new() -> Self {
        Self {
            is_decoder_off: std::env::var_os(DECODER_SWITCH).is_some_and(|value| value == "off"),
            ..Self::default()
        }
    }
}

impl Reads {
    /// For reads that are to show what any Lance reader finds.
    pub fn by_lance() -> Self {
        Self(Arc::new(Shared {
            is_decoder_off: true,
            ..Shared::default()
        }))
    }

    /// For a partition of a query. It keeps its last files open between reads, since opening one
    /// takes a trip to another thread.
    pub fn for_query() -> Self {
        Self(Arc::new(Shared {
            keeps_local_files: true,
            ..Shared::new()
        }))
    }

    /// The bytes asked of storage.
    pub fn bytes(&self) -> u64 {
        self.0.bytes.load(Ordering::Relaxed)
    }

    /// How often our page decoder left a read to Lance.
    pub fn fallbacks(&self) -> u64 {
        self.0.fallbacks.load(Ordering::Relaxed)
    }

    pub(super) fn add_bytes(&self, bytes: u64) {
        self.0.bytes.fetch_add(bytes, Ordering::Relaxed);
    }

    pub(super) fn add_fallback(&self) {
        self.0.fallbacks.fetch_add(1, Ordering::Relaxed);
    }

    pub(super) fn is_decoder_off(&self) -> bool {
        self.0.is_decoder_off
    }

    pub(super) fn note_remote_read(&self) {
        let _ = self.0.remote_read.set(());
    }

    /// Waits until one of these reads has gone to an object store.
    pub(super) async fn until_remote_read(&self) {
        self.0.remote_read.wait().await;
    }

    /// The last files in an object store are always kept, with what was fetched of them.
    pub(super) fn keep_open(&self, handle: &Arc<FileHandle>) {
        if handle.file.initialized() && !self.0.keeps_local_files {
            return;
        }
        let mut recent = (self.0.recent_files.lock()).unwrap_or_else(PoisonError::into_inner);
        if !recent.iter().any(|kept| Arc::ptr_eq(kept, handle)) {
            recent.truncate(FILES_KEPT_OPEN - 1);
            recent.push_front(handle.clone());
        }
    }
}
