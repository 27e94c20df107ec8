//! One handle for each data file that is being read, however many readers it has.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, Weak};

use object_store::path::Path;
use tokio::sync::OnceCell;

/// A connection and a file.
type Key = (u64, Path);

static OPEN: LazyLock<Mutex<HashMap<Key, Weak<Handle>>>> = LazyLock::new(Mutex::default);

fn open_handles() -> MutexGuard<'static, HashMap<Key, Weak<Handle>>> {
    OPEN.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Debug)]
pub(super) struct Handle {
    key: Key,
    /// The file and its size, if it is on a disk.
    pub file: OnceCell<(File, u64)>,
    /// Held while the footer is loaded, so that the readers of a wide table do not all load it.
    pub loading: tokio::sync::Mutex<()>,
}

impl Handle {
    pub fn of(connection: u64, path: &Path) -> Arc<Self> {
        let (key, mut open) = ((connection, path.clone()), open_handles());
        if let Some(handle) = open.get(&key).and_then(Weak::upgrade) {
            return handle;
        }
        let handle = Arc::new(Self {
            key: key.clone(),
            file: OnceCell::new(),
            loading: Default::default(),
        });
        open.insert(key, Arc::downgrade(&handle));
        handle
    }

    /// Has later readers open the file anew, which may have been put back from a backup by then.
    pub fn retire(&self) {
        let mut open = open_handles();
        if (open.get(&self.key)).is_some_and(|known| std::ptr::eq(known.as_ptr(), self)) {
            open.remove(&self.key);
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.retire();
    }
}

/// Fills `buffer` only if that takes no waiting for a device. Returns whether it did.
#[cfg(target_os = "linux")]
pub(super) fn read_if_cached(file: &File, buffer: &mut [u8], offset: u64) -> bool {
    use rustix::io::{ReadWriteFlags, preadv2};
    let wanted = buffer.len();
    let buffers = &mut [io::IoSliceMut::new(buffer)];
    preadv2(file, buffers, offset, ReadWriteFlags::NOWAIT) == Ok(wanted)
}

#[cfg(not(target_os = "linux"))]
pub(super) fn read_if_cached(_: &File, _: &mut [u8], _: u64) -> bool {
    false
}

#[cfg(unix)]
pub(super) fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, buffer, offset)
}

#[cfg(windows)]
pub(super) fn read_at(file: &File, mut buffer: &mut [u8], mut offset: u64) -> io::Result<()> {
    while !buffer.is_empty() {
        let read = std::os::windows::fs::FileExt::seek_read(file, buffer, offset)?;
        if read == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        buffer = &mut buffer[read..];
        offset += read as u64;
    }
    Ok(())
}
