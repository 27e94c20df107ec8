//! The distinct lists of dimensions of each variable, known without reading the table.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use futures::{StreamExt, TryStreamExt, stream};
use lance_core::datatypes::Field as LanceField;

use super::checksum::FileChecksums;
use super::layout::leaf_ids;
use super::{Leaves, Table, names};
use crate::Result;
use crate::nd::{DIM_NAMES, item_range};

/// In a variable's field metadata, as JSON. It covers every data file that we wrote.
const RECORD_KEY: &str = "lance_nd:dims";

/// By variable, in order of first appearance.
pub(crate) type DimensionLists = HashMap<String, Vec<Vec<String>>>;

fn add_missing(known: &mut Vec<Vec<String>>, lists: &[Vec<String>]) {
    for list in lists {
        if !known.contains(list) {
            known.push(list.clone());
        }
    }
}

/// Adds the lists in `batch` to `found`.
pub(crate) fn collect(batch: &RecordBatch, found: &mut DimensionLists) {
    for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let variable = column
            .as_struct_opt()
            .filter(|_| names::is_variable(field.name()));
        let Some(lists) = variable.and_then(|parent| parent.column_by_name(DIM_NAMES)) else {
            continue;
        };
        let lists = lists.as_list::<i32>();
        let dims = lists.values().as_string::<i32>();
        let known = found.entry(field.name().clone()).or_default();
        for row in (0..column.len()).filter(|&row| column.is_valid(row)) {
            let list = || item_range(lists, row).map(|index| dims.value(index));
            if !known.iter().rev().any(|known| list().eq(known)) {
                known.push(list().map(String::from).collect());
            }
        }
    }
}

/// The lists recorded on a stored variable.
pub(crate) fn recorded(column: &LanceField) -> Option<Vec<Vec<String>>> {
    serde_json::from_str(column.metadata.get(RECORD_KEY)?).ok()
}

/// Adds `lists` to the record of a stored variable. It changes only if the set grows.
pub(crate) fn record(column: &mut LanceField, lists: &[Vec<String>]) {
    let mut known = recorded(column).unwrap_or_default();
    let before = known.len();
    add_missing(&mut known, lists);
    if known.len() > before {
        let text = serde_json::json!(known).to_string();
        column.metadata.insert(RECORD_KEY.into(), text);
    }
}

impl Table {
    /// The dimension lists of each variable. After a delete, some may be in no dataset.
    #[doc(hidden)]
    pub async fn dimension_lists(&self) -> Result<Arc<DimensionLists>> {
        let cell = &self.snapshot.dimension_lists;
        cell.get_or_try_init(|| self.find_dimension_lists())
            .await
            .cloned()
    }

    async fn find_dimension_lists(&self) -> Result<Arc<DimensionLists>> {
        let layout = self.layout();
        let mut found = DimensionLists::new();
        // For the field id of each variable's dimension names: its name, and whether it has a record.
        let mut leaves = HashMap::new();
        for (field, stored) in layout.schema.fields().iter().zip(&layout.stored.fields) {
            if let Some(dim_names) = stored.child(DIM_NAMES)
                && names::is_variable(field.name())
            {
                let lists = recorded(stored);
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
                add_missing(found.entry(variable).or_default(), &lists);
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
            collect(&batch, &mut found);
        }
        Ok(found)
    }
}
