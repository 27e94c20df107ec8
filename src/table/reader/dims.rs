//! The lists of dimensions of a table: the recorded ones, and those in the files of other programs.

use std::collections::HashMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};

use crate::Result;
use crate::nd::DIM_NAMES;
use crate::table::handle::Table;
use crate::table::schema::{DimensionLists, Leaves, dims, leaf_ids, names};
use crate::table::store::FileChecksums;

impl Table {
    /// The dimension lists of each variable. After a delete, some may be in no dataset.
    pub async fn dimension_lists(&self) -> Result<Arc<HashMap<String, Vec<Vec<String>>>>> {
        let cell = &self.snapshot.dimension_lists;
        cell.get_or_try_init(|| self.find_dimension_lists())
            .await
            .cloned()
    }

    /// The same, if they have been found before.
    pub(crate) fn known_dimension_lists(&self) -> Option<Arc<DimensionLists>> {
        self.snapshot.dimension_lists.get().cloned()
    }

    async fn find_dimension_lists(&self) -> Result<Arc<DimensionLists>> {
        let table_schema = self.table_schema();
        let mut found = DimensionLists::new();
        // For the field id of each variable's dimension names: its name, and whether it has a record.
        let mut leaves = HashMap::new();
        for (field, stored) in table_schema
            .arrow
            .fields()
            .iter()
            .zip(&table_schema.stored.fields)
        {
            if let Some(dim_names) = stored.child(DIM_NAMES)
                && names::is_variable(field.name())
            {
                let lists = dims::recorded(stored);
                leaves.insert(leaf_ids(dim_names)[0], (field.name(), lists.is_some()));
                found.insert(field.name().clone(), lists.unwrap_or_default());
            }
        }
        let all_recorded = leaves.values().all(|(_, recorded)| *recorded);
        let mut reads = Vec::new();
        for index in 0..self.num_fragments() {
            let mut unknown = Leaves::default();
            for file in &self.fragment(index).files {
                let ours = FileChecksums::in_name(&file.path).is_some();
                if ours && all_recorded {
                    continue;
                }
                for (name, recorded) in file.fields.iter().filter_map(|id| leaves.get(id)) {
                    if !(ours && *recorded) {
                        unknown.add(&[name, DIM_NAMES]);
                    }
                }
            }
            if unknown != Leaves::default() {
                reads.push(self.read_dimension_lists(index, unknown));
            }
        }
        let mut reads = stream::iter(reads).buffered(8);
        while let Some(read) = reads.try_next().await? {
            for (variable, lists) in read {
                dims::add_missing(found.entry(variable).or_default(), &lists);
            }
        }
        Ok(Arc::new(found))
    }

    async fn read_dimension_lists(
        &self,
        fragment: usize,
        leaves: Leaves,
    ) -> Result<DimensionLists> {
        let mut batches = self
            .read_live(fragment, leaves.schema(&self.schema()))
            .await?;
        let mut found = DimensionLists::new();
        while let Some(batch) = batches.try_next().await? {
            dims::collect(&batch, &mut found);
        }
        Ok(found)
    }
}
