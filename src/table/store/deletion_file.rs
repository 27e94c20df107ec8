//! The files that list the deleted rows of a fragment, each with a checksum in its id.

use arrow::buffer::BooleanBuffer;
use lance_core::utils::deletion::DeletionVector;
use lance_io::object_store::ObjectStore;
use lance_table::format::DeletionFile;
use lance_table::io::deletion::{deletion_file_path, read_deletion_file, write_deletion_file};

use super::folder::Store;
use super::litter::Litter;
use crate::{Error, Result};

/// The upper half of the ids that hold a checksum. Lance's own ids are random.
const MARK: u64 = u32::from_be_bytes(*b"ndCR") as u64;

/// `copy` keeps apart the files of writers that delete the same rows at the same time.
fn id_of(content: &[u8], copy: u8) -> u64 {
    MARK << 32 | u64::from(crc32fast::hash(content) << 8) | u64::from(copy)
}

/// A flipped bit would delete another row, or make Arrow ask for more memory than there is.
pub(crate) async fn read_deletions(
    store: &Store,
    fragment: u64,
    file: &DeletionFile,
) -> Result<DeletionVector> {
    let path = deletion_file_path(&store.base, fragment, file);
    let content = store.read(&path).await?;
    let content = content.ok_or_else(|| store.missing(&path))?;
    if file.id >> 32 == MARK && file.id != id_of(&content, file.id as u8) {
        return Err(store.damaged(&path, "its checksum is wrong"));
    }
    let (base, file, name) = (store.base.clone(), file.clone(), path.clone());
    let parsed = store.runtime().run(async move {
        let memory = ObjectStore::memory();
        memory.put(&name, &content).await?;
        Ok(read_deletion_file(fragment, &file, &base, &memory).await?)
    });
    parsed.await.map_err(|error| store.damaged(&path, error))
}

/// Writes the deletion file of a fragment that will have `id` and keep the rows in `live`.
/// `version` is the one that they were read from.
pub(crate) async fn write_deletions(
    store: &Store,
    version: u64,
    id: u64,
    live: &BooleanBuffer,
    litter: &Litter,
) -> Result<Option<DeletionFile>> {
    let memory = ObjectStore::memory();
    let deleted: DeletionVector = (!live).set_indices_u32().collect();
    let written = write_deletion_file(&store.base, id, version, &deleted, &memory);
    let Some(mut file) = written.await? else {
        return Ok(None);
    };
    let path = |file: &DeletionFile| deletion_file_path(&store.base, id, file);
    let content = memory.read_one_all(&path(&file)).await?;
    for copy in 0..=u8::MAX {
        file.id = id_of(&content, copy);
        if store
            .put_new(&path(&file), content.clone())
            .await?
            .is_some()
        {
            litter.add(path(&file));
            return Ok(Some(file));
        }
    }
    Err(Error::CommitConflict(format!(
        "table '{}': too many writers are deleting the same datasets; nothing was changed",
        store.location
    )))
}
