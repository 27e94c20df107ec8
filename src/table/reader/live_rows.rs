//! Which rows of a fragment are not deleted.

use arrow::buffer::BooleanBuffer;
use lance_table::io::deletion::deletion_file_path;

use crate::Result;
use crate::table::handle::Table;
use crate::table::store::read_deletions;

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
            let deleted = self
                .runtime()
                .run(async move { read_deletions(&store, info.id, &file).await });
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
}
