//! Files that an operation has written, and that no version refers to yet.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use futures::{StreamExt, stream};
use object_store::path::Path;
use tokio::io::AsyncWriteExt;

use super::disk;
use super::folder::Store;
use crate::{Error, Result};

/// Removes its files when the last clone is dropped, so an error or a cancellation leaves none.
#[derive(Debug, Clone)]
pub(crate) struct Litter(Arc<Files>);

#[derive(Debug)]
struct Files {
    store: Store,
    paths: Mutex<Vec<Path>>,
    protected: AtomicBool,
}

impl Litter {
    pub fn new(store: &Store) -> Self {
        Self(Arc::new(Files {
            store: store.clone(),
            paths: Mutex::default(),
            protected: AtomicBool::new(false),
        }))
    }

    pub fn add(&self, path: Path) {
        self.0.with_paths(|paths| paths.push(path));
    }

    /// Writes a file that no version refers to yet, durably, and takes charge of it.
    pub async fn put(&self, path: &Path, content: Vec<Bytes>) -> Result<()> {
        let store = &self.0.store;
        self.add(path.clone());
        let written = match store.on_disk(path) {
            Some(file) => {
                // The litter must outlive a write that goes on after a cancellation.
                let litter = self.clone();
                store
                    .runtime()
                    .run_blocking(move || {
                        let written = disk::write(&file, &content);
                        drop(litter);
                        written.map_err(Error::from_disk)
                    })
                    .await
            }
            None => upload(store, path, content).await.map_err(Error::from),
        };
        written.map_err(|error| store.error(format_args!("write {}", store.relative(path)), error))
    }

    /// While a commit may or may not have happened, its files must stay.
    pub fn protect(&self, protected: bool) {
        self.0.protected.store(protected, Ordering::SeqCst);
    }

    /// Those of its files that are among `paths`.
    pub fn among(&self, paths: &HashSet<Path>) -> Vec<Path> {
        let own = |own: &mut Vec<Path>| own.iter().filter(|p| paths.contains(p)).cloned().collect();
        self.0.with_paths(own)
    }

    /// Gives up the files that now have another owner.
    pub fn release(&self, owned: &HashSet<Path>) {
        self.0
            .with_paths(|paths| paths.retain(|path| !owned.contains(path)));
    }

    /// Removes the files now. One that cannot be removed is left to a later clean-up.
    pub async fn clear(&self) {
        remove(self.0.store.clone(), self.0.take()).await;
    }
}

impl Files {
    fn with_paths<T>(&self, work: impl FnOnce(&mut Vec<Path>) -> T) -> T {
        work(&mut self.paths.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn take(&self) -> Vec<Path> {
        match self.protected.load(Ordering::SeqCst) {
            true => Vec::new(),
            false => self.with_paths(std::mem::take),
        }
    }
}

async fn upload(store: &Store, path: &Path, content: Vec<Bytes>) -> lance_core::Result<()> {
    let mut writer = store.objects.create(path).await?;
    for piece in content {
        writer.write_all(&piece).await?;
    }
    lance_io::traits::Writer::shutdown(&mut writer).await?;
    Ok(())
}

async fn remove(store: Store, paths: Vec<Path>) {
    let objects = &store.objects;
    let remove = |path| async move {
        let _ = objects.delete(&path).await;
    };
    stream::iter(paths).for_each_concurrent(16, remove).await;
}

impl Drop for Files {
    fn drop(&mut self) {
        // In a forked child there is no runtime, and the files belong to the parent.
        let Ok(runtime) = self.store.runtime().handle() else {
            return;
        };
        let mut paths = self.take();
        paths.retain(|path| {
            let file = self.store.on_disk(path);
            file.map(std::fs::remove_file).is_none()
        });
        if !paths.is_empty() {
            runtime.spawn(remove(self.store.clone(), paths));
        }
    }
}
