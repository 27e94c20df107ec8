//! What each variable takes on disk, from the footers of the data files.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt, stream};

use super::file::bytes_on_disk;
use super::reads::Reads;
use crate::Result;
use crate::table::handle::Table;
use crate::table::schema::{leaf_ids, names};

const FILES_AT_ONCE: usize = 16;

impl Table {
    /// The bytes of the pages of each variable: values, shapes, attributes and stats, deleted rows
    /// included.
    pub(crate) async fn variable_bytes(&self) -> Result<HashMap<String, u64>> {
        let fragments = (0..self.num_fragments()).map(|index| self.bytes_by_field_id(index));
        let mut fragments = stream::iter(fragments).buffer_unordered(FILES_AT_ONCE);
        let mut by_id = HashMap::<i32, u64>::new();
        while let Some(leaves) = fragments.try_next().await? {
            for (id, bytes) in leaves {
                *by_id.entry(id).or_default() += bytes;
            }
        }
        let with_bytes = |variable: String| {
            let columns = [&variable, &names::stats_column(&variable)]
                .map(|column| self.table_schema().stored_field(column));
            let ids = columns.into_iter().flatten().flat_map(leaf_ids);
            (variable, ids.filter_map(|id| by_id.get(&id)).sum())
        };
        Ok(self.variables().into_iter().map(with_bytes).collect())
    }

    async fn bytes_by_field_id(&self, fragment: usize) -> Result<Vec<(i32, u64)>> {
        let (fragment, reads, mut leaves) = (self.fragment(fragment), Reads::default(), Vec::new());
        for file in &fragment.files {
            let opened = self
                .access(&reads)
                .open(file, fragment.physical_rows)
                .await?;
            for (id, index) in file.fields.iter().zip(file.column_indices.iter()) {
                let column = opened.metadata.column_infos.get(*index as usize);
                leaves.extend(column.map(|column| (*id, bytes_on_disk(column))));
            }
        }
        Ok(leaves)
    }
}
