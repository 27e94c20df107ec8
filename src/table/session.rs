//! All that outlives a query: the runtime, the connections and the caches.

mod caches;
mod connections;
mod downloads;
mod io_options;
mod open_files;
mod runtime;

use std::fmt;
use std::num::NonZeroUsize;
use std::panic::RefUnwindSafe;
use std::sync::{Arc, LazyLock, PoisonError, RwLock};

use object_store::ObjectStore;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use self::caches::Caches;
use self::connections::Connections;
use self::open_files::OpenFiles;
use crate::Result;

pub(crate) use caches::CacheKey;
pub(crate) use connections::Connection;
pub(crate) use downloads::Download;
pub(crate) use io_options::IoOptions;
pub(crate) use open_files::FileHandle;
pub(crate) use runtime::{Runtime, Task};

const DEFAULT_CACHE_BYTES: u64 = 1280 << 20;
/// For the small files that are fetched whole from object stores, while they are being read.
const WHOLE_FILE_BYTES: usize = 128 << 20;

/// The threads, connections and caches that tables share. Clones are the same session, and it ends
/// when they and its tables are dropped.
///
/// Tables use [`Session::global`], unless they are opened at a location that is
/// [given another](crate::Location::with_session). SQL uses the one among the extensions of its
/// DataFusion `SessionConfig`, if there is one.
#[derive(Clone)]
pub struct Session(Arc<Shared>);

struct Shared {
    runtime: Runtime,
    connections: Connections,
    caches: RwLock<Arc<Caches>>,
    open_files: OpenFiles,
    reads_at_once: usize,
    reads: Semaphore,
    whole_files: Arc<Semaphore>,
}

// A panic leaves no entry half made. Without this, a `Location` could not cross `catch_unwind`.
impl RefUnwindSafe for Shared {}

impl Session {
    /// A session with a thread for each core, and caches of up to 1.25 GiB.
    pub fn new() -> Self {
        Self::on(Runtime::new(None))
    }

    /// The same with this many threads for reading and decoding.
    pub fn with_threads(threads: NonZeroUsize) -> Self {
        Self::on(Runtime::new(Some(threads)))
    }

    fn on(runtime: Runtime) -> Self {
        let reads_at_once = io_options::reads_at_once();
        Self(Arc::new(Shared {
            runtime,
            connections: Connections::new(),
            caches: RwLock::new(Arc::new(Caches::new(DEFAULT_CACHE_BYTES))),
            open_files: OpenFiles::default(),
            reads_at_once,
            reads: Semaphore::new(reads_at_once),
            whole_files: Arc::new(Semaphore::new(WHOLE_FILE_BYTES)),
        }))
    }

    /// The session of whoever names no other.
    pub fn global() -> &'static Self {
        static GLOBAL: LazyLock<Session> = LazyLock::new(Session::new);
        &GLOBAL
    }

    /// Empties the caches, and limits them to about `bytes` in all. With 0, nothing is cached.
    pub fn set_cache_size(&self, bytes: u64) {
        let caches = Arc::new(Caches::new(bytes));
        *self
            .0
            .caches
            .write()
            .unwrap_or_else(PoisonError::into_inner) = caches;
    }

    /// Has tables that are opened under `root`, such as `s3://bucket`, use `store`. Any scheme will
    /// do, and storage options are not used. To be written to, the store must support
    /// [`PutMode::Create`](object_store::PutMode::Create).
    pub fn register_object_store(&self, root: &str, store: Arc<dyn ObjectStore>) -> Result<()> {
        self.0.connections.register(root, store)
    }

    pub(crate) fn runtime(&self) -> Runtime {
        self.0.runtime.clone()
    }

    pub(super) fn connections(&self) -> &Connections {
        &self.0.connections
    }

    pub(super) fn caches(&self) -> Arc<Caches> {
        (self.0.caches.read().unwrap_or_else(PoisonError::into_inner)).clone()
    }

    pub(super) fn open_files(&self) -> &OpenFiles {
        &self.0.open_files
    }

    /// A permit for each read that may wait for storage at one time.
    pub(super) fn read_permits(&self) -> &Semaphore {
        &self.0.reads
    }

    /// The number of those permits.
    pub(super) fn reads_at_once(&self) -> usize {
        self.0.reads_at_once
    }

    /// Leave to keep a whole file of this size in memory, unless too many are kept already.
    pub(super) fn room_for_file(&self, bytes: u64) -> Option<OwnedSemaphorePermit> {
        let room = self.0.whole_files.clone();
        room.try_acquire_many_owned(bytes.try_into().ok()?).ok()
    }
}

impl Default for Session {
    fn default() -> Self {
        Self::new()
    }
}

impl PartialEq for Session {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Session {}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").finish_non_exhaustive()
    }
}
