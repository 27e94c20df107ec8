//! One handle for each data file that is being read, however many readers it has.

use std::collections::HashMap;
use std::fs::File;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use object_store::path::Path;
use tokio::sync::OnceCell;

use super::downloads::Downloads;

/// The id of a connection, and a file.
type Key = (u64, Path);

/// Clones share it.
#[derive(Debug, Clone, Default)]
pub(crate) struct OpenFiles(Arc<Mutex<HashMap<Key, Weak<FileHandle>>>>);

impl OpenFiles {
    pub fn handle(&self, connection: u64, path: &Path) -> Arc<FileHandle> {
        let (key, mut open) = ((connection, path.clone()), self.lock());
        if let Some(handle) = open.get(&key).and_then(Weak::upgrade) {
            return handle;
        }
        let handle = Arc::new(FileHandle {
            among: self.clone(),
            key: key.clone(),
            file: OnceCell::new(),
            downloads: Downloads::default(),
            loading: Default::default(),
        });
        open.insert(key, Arc::downgrade(&handle));
        handle
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Key, Weak<FileHandle>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Debug)]
pub(crate) struct FileHandle {
    among: OpenFiles,
    key: Key,
    /// The file and its size, if it is on a disk.
    pub file: OnceCell<(File, u64)>,
    /// Its requests, if it is in an object store.
    pub downloads: Downloads,
    /// Held while the footer is loaded, so that the readers of a wide table do not all load it.
    pub loading: tokio::sync::Mutex<()>,
}

impl FileHandle {
    /// Has later readers open the file anew, which may have been put back from a backup by then.
    pub fn retire(&self) {
        let mut open = self.among.lock();
        if (open.get(&self.key)).is_some_and(|known| std::ptr::eq(known.as_ptr(), self)) {
            open.remove(&self.key);
        }
    }
}

impl Drop for FileHandle {
    fn drop(&mut self) {
        self.retire();
    }
}
