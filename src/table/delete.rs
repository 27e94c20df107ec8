//! Marks datasets as deleted.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{BooleanBufferBuilder, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use futures::TryStreamExt;
use lance_core::utils::deletion::DeletionVector;
use lance_table::format::DeletionFile;
use lance_table::io::deletion::{deletion_file_path, read_deletion_file, write_deletion_file};

use super::RowFilter;
use super::Table;
use super::commit::Edit;
use super::filter::parse_lance_filter;
use super::keys::KeySelector;
use super::reader::damaged;
use super::store::Litter;
use crate::{Error, Result};

/// Chooses rows. A commit asks it about the latest version, and again after each conflict.
#[async_trait]
pub(crate) trait RowSelector: Send + Sync {
    /// One bit for each row of the fragment. Those of deleted rows are ignored.
    async fn select(&self, table: &Table, fragment_index: usize) -> Result<BooleanBuffer>;
}

#[async_trait]
impl RowSelector for RowFilter {
    async fn select(&self, table: &Table, fragment_index: usize) -> Result<BooleanBuffer> {
        let test = |batch: &RecordBatch| self.evaluate(batch);
        table.rows_where(fragment_index, self.schema(), test).await
    }
}

/// The datasets that a commit removes.
#[derive(Clone)]
pub(crate) enum Removal {
    /// Those that match a filter in Lance's SQL.
    Filter(String),
    Keys(Arc<HashSet<String>>),
    Selected(Arc<dyn RowSelector>),
}

impl Removal {
    /// A filter is parsed for each version, as the types of its columns can change.
    pub fn selector(&self, table: &Table) -> Result<Arc<dyn RowSelector>> {
        Ok(match self {
            Self::Filter(text) => {
                let expr = parse_lance_filter(text, table)?;
                Arc::new(RowFilter::new(expr, &table.schema())?)
            }
            Self::Keys(keys) => Arc::new(KeySelector(keys.clone())),
            Self::Selected(selector) => selector.clone(),
        })
    }
}

impl Table {
    /// Deletes the datasets of the latest version that match a filter in Lance's SQL, and
    /// returns their number. Where none does, no version is made.
    pub async fn delete(&mut self, predicate: &str) -> Result<u64> {
        self.remove(Removal::Filter(predicate.into())).await
    }

    pub(crate) async fn delete_selected(&mut self, selector: Arc<dyn RowSelector>) -> Result<u64> {
        self.remove(Removal::Selected(selector)).await
    }

    async fn remove(&mut self, removal: Removal) -> Result<u64> {
        let mut edit = Edit::default();
        edit.removals.push(removal);
        self.commit("delete", &mut edit).await?;
        Ok(edit.deleted)
    }

    /// One bit for each row in the files of a fragment: set unless the row is deleted.
    pub(crate) async fn live_rows(&self, fragment_index: usize) -> Result<BooleanBuffer> {
        let info = self.fragments()[fragment_index];
        let Some(file) = &self.fragment(fragment_index).deletion_file else {
            return Ok(BooleanBuffer::new_set(info.rows as usize));
        };
        let read = || async {
            let (store, file) = (self.store().clone(), file.clone());
            let path = deletion_file_path(&store.base, info.id, &file);
            let deleted = super::runtime::run(async move {
                Ok(read_deletion_file(info.id, &file, &store.base, &store.objects).await?)
            });
            let deleted = deleted
                .await
                .map_err(|error| damaged(self.store(), &path, error))?;
            let is_live = |row| !deleted.contains(row as u32);
            let live = BooleanBuffer::collect_bool(info.rows as usize, is_live);
            match live.count_set_bits() as u64 == info.rows - info.deleted {
                true => Ok(live),
                false => Err(damaged(self.store(), &path, "its number of rows is wrong")),
            }
        };
        let cell = &self.snapshot.live_rows[fragment_index];
        cell.get_or_try_init(read).await.cloned()
    }

    /// One bit for each row of a fragment: set where it is live and passes `test`.
    pub(crate) async fn rows_where(
        &self,
        fragment_index: usize,
        schema: SchemaRef,
        test: impl Fn(&RecordBatch) -> Result<BooleanBuffer>,
    ) -> Result<BooleanBuffer> {
        let live = self.live_rows(fragment_index).await?;
        let mut passed = BooleanBufferBuilder::new(live.len());
        let mut batches = self.read_live(fragment_index, schema).await?;
        while let Some(batch) = batches.try_next().await? {
            passed.append_buffer(&test(&batch)?);
        }
        let passed = passed.finish();
        let mut passed = passed.iter();
        Ok((live.iter().map(|live| live && passed.next() == Some(true))).collect())
    }

    /// Writes the deletion file of a fragment that will have `id` and keep the rows in `live`.
    pub(super) async fn write_deletions(
        &self,
        id: u64,
        live: &BooleanBuffer,
        litter: &Litter,
    ) -> Result<Option<DeletionFile>> {
        let store = self.store();
        let deleted: DeletionVector = (!live).set_indices_u32().collect();
        let written =
            write_deletion_file(&store.base, id, self.version(), &deleted, &store.objects);
        let file = (written.await)
            .map_err(|error| store.error("write a deletion file", Error::from(error)))?;
        if let Some(file) = &file {
            let path = deletion_file_path(&store.base, id, file);
            litter.add(path.clone());
            store.sync(&path).await?;
        }
        Ok(file)
    }
}
