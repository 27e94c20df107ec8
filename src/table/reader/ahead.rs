//! Works on many fragments at once in an object store, where each would wait for its own replies.

use std::sync::Arc;

use futures::future::join_all;
use futures::{StreamExt, TryStreamExt, stream};

use super::reads::Reads;
use crate::Result;
use crate::table::handle::Table;
use crate::table::session::{FileHandle, Task};

/// Keeps what is fetched of the small files of a fragment, from one reader to the next.
#[derive(Debug)]
pub(crate) struct HeldFiles {
    _handles: Vec<Arc<FileHandle>>,
    opening: Option<Task<()>>,
}

impl Table {
    /// How many fragments to work on at once. `on_disk` is the number for a table on a disk.
    pub(crate) fn fragments_at_once(&self, on_disk: usize) -> usize {
        match self.store().is_remote() {
            true => self.store().session().reads_at_once(),
            false => on_disk,
        }
    }

    /// What `work` gives for each fragment, in table order.
    pub(crate) async fn for_each_fragment<T, F: Future<Output = Result<T>>>(
        &self,
        at_once_on_disk: usize,
        work: impl Fn(usize) -> F,
    ) -> Result<Vec<T>> {
        let holding = |index| {
            let work = work(index);
            async move {
                let _files = self.hold_files(index);
                work.await
            }
        };
        let works: Vec<_> = (0..self.num_fragments()).map(holding).collect();
        let at_once = self.fragments_at_once(at_once_on_disk);
        stream::iter(works).buffered(at_once).try_collect().await
    }

    /// `None` on a disk, where a handle that is held is a file that stays open.
    pub(crate) fn hold_files(&self, fragment: usize) -> Option<HeldFiles> {
        let (store, files) = (self.store(), self.fragment(fragment).files.iter());
        let handles = files.map(|file| store.file_handle(&store.data_file(&file.path)));
        store.is_remote().then(|| HeldFiles {
            _handles: handles.collect(),
            opening: None,
        })
    }
}

impl HeldFiles {
    /// Loads the footers and the small files in the background, once `reads` has gone to the store
    /// for anything: a scan may need no file at all. Failures are left for the readers to meet.
    pub fn open_ahead(mut self, table: &Arc<Table>, fragment: usize, reads: &Reads) -> Self {
        let (runtime, table, reads) = (table.runtime(), table.clone(), reads.clone());
        let open = async move {
            reads.until_remote_read().await;
            let (access, fragment) = (table.access(&reads), table.fragment(fragment));
            let files = fragment.files.iter().map(|file| async move {
                if let Ok(opened) = access.open(file, fragment.physical_rows).await {
                    opened.io.file.remote().fetch_ahead().await;
                }
            });
            join_all(files.collect::<Vec<_>>()).await;
            Ok(())
        };
        self.opening = runtime.spawn(open).ok();
        self
    }
}
