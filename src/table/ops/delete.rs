//! Marks datasets as deleted.

use std::sync::Arc;

use crate::Result;
use crate::table::handle::Table;
use crate::table::scan::RowSelector;
use crate::table::write::{Edit, Removal};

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
}
