//! Marks datasets as deleted.

use std::sync::Arc;

use arrow::array::{BooleanBufferBuilder, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use futures::TryStreamExt;

use super::RowFilter;
use super::Table;
use super::commit::Edit;
use super::filter::parse_lance_filter;
use crate::Result;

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
}
