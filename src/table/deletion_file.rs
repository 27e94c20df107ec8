//! The files that list the deleted rows of a fragment, each with a checksum in its id.

use arrow::buffer::BooleanBuffer;
use lance_core::utils::deletion::DeletionVector;
use lance_io::object_store::ObjectStore;
use lance_table::format::DeletionFile;
use lance_table::io::deletion::{deletion_file_path, read_deletion_file, write_deletion_file};

use super::Table;
use super::store::{Litter, Store};
use crate::{Error, Result};

/// The upper half of the ids that hold a checksum. Lance's own ids are random.
const MARK: u64 = u32::from_be_bytes(*b"ndCR") as u64;

/// `copy` keeps apart the files of writers that delete the same rows at the same time.
fn id_of(content: &[u8], copy: u8) -> u64 {
    MARK << 32 | u64::from(crc32fast::hash(content) << 8) | u64::from(copy)
}

/// A flipped bit would delete another row, or make Arrow ask for more memory than there is.
async fn read_checked(store: &Store, fragment: u64, file: &DeletionFile) -> Result<DeletionVector> {
    let path = deletion_file_path(&store.base, fragment, file);
    let content = store.read(&path).await?;
    let content = content.ok_or_else(|| store.missing(&path))?;
    if file.id >> 32 == MARK && file.id != id_of(&content, file.id as u8) {
        return Err(store.damaged(&path, "its checksum is wrong"));
    }
    let (base, file, name) = (store.base.clone(), file.clone(), path.clone());
    let parsed = super::runtime::run(async move {
        let memory = ObjectStore::memory();
        memory.put(&name, &content).await?;
        Ok(read_deletion_file(fragment, &file, &base, &memory).await?)
    });
    parsed.await.map_err(|error| store.damaged(&path, error))
}

impl Table {
    /// One bit for each row in the files of a fragment: set unless the row is deleted.
    pub(crate) async fn live_rows(&self, fragment_index: usize) -> Result<BooleanBuffer> {
        let info = self.fragments()[fragment_index];
        let Some(file) = &self.fragment(fragment_index).deletion_file else {
            return Ok(BooleanBuffer::new_set(info.rows as usize));
        };
        let read = || async {
            let (store, file) = (self.store().clone(), file.clone());
            let path = deletion_file_path(&store.base, info.id, &file);
            let deleted =
                super::runtime::run(async move { read_checked(&store, info.id, &file).await });
            let deleted = deleted.await?;
            let is_live = |row| !deleted.contains(row as u32);
            let live = BooleanBuffer::collect_bool(info.rows as usize, is_live);
            match live.count_set_bits() as u64 == info.rows - info.deleted {
                true => Ok(live),
                false => Err(self.store().damaged(&path, "its number of rows is wrong")),
            }
        };
        let cell = &self.snapshot.live_rows[fragment_index];
        cell.get_or_try_init(read).await.cloned()
    }

    /// Writes the deletion file of a fragment that will have `id` and keep the rows in `live`.
    pub(super) async fn write_deletions(
        &self,
        id: u64,
        live: &BooleanBuffer,
        litter: &Litter,
    ) -> Result<Option<DeletionFile>> {
        let (store, memory) = (self.store(), ObjectStore::memory());
        let deleted: DeletionVector = (!live).set_indices_u32().collect();
        let written = write_deletion_file(&store.base, id, self.version(), &deleted, &memory);
        let Some(mut file) = written.await? else {
            return Ok(None);
        };
        let path = |file: &DeletionFile| deletion_file_path(&store.base, id, file);
        let content = memory.read_one_all(&path(&file)).await?;
        for copy in 0..=u8::MAX {
            file.id = id_of(&content, copy);
            if store.put_new(&path(&file), content.clone()).await? {
                litter.add(path(&file));
                return Ok(Some(file));
            }
        }
        Err(Error::CommitConflict(format!(
            "table '{}': too many writers are deleting the same datasets; nothing was changed",
            self.location()
        )))
    }
}
