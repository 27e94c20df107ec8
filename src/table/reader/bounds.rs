//! What a fragment tells of a variable without its values: their counts, and the least and
//! greatest in each row, which are kept between queries.
//!
//! Stored stats are used only where they cannot be stale. Another program may leave them out,
//! copy them along with changed values, or rename a variable and not its stats; then the bounds
//! come from the values.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, new_null_array};
use arrow::compute::concat;
use arrow::datatypes::{Field, FieldRef, Schema};
use futures::TryStreamExt;
use lance_core::datatypes::Field as LanceField;
use lance_table::format::DataFile;

use super::ranges::{BATCH_BYTES, BATCH_ROWS, first_rows};
use super::reads::Reads;
use crate::nd::VALUES;
use crate::table::handle::Table;
use crate::table::schema::counts::{ValueCounts, noted_counts};
use crate::table::schema::{Leaves, leaf_ids, names, stats};
use crate::table::store::FileChecksums;
use crate::{Error, Result};

impl Table {
    /// The bounds of `variable` in all rows of a fragment, deleted ones included, as its stats
    /// column `field` has them: null where a row lacks the variable.
    pub(crate) async fn bounds(
        &self,
        fragment: usize,
        variable: &str,
        field: &FieldRef,
        reads: &Reads,
    ) -> Result<ArrayRef> {
        let rows = self.fragments()[fragment].rows;
        let Some((file, column)) = self.leaf_of(fragment, variable, VALUES) else {
            return Ok(new_null_array(field.data_type(), rows as usize));
        };
        let key = (self.store()).cache_key(&file.path, column.into(), self.is_thorough);
        let cache = &self.store().session().caches().bounds;
        if let Some(bounds) = cache.get(&key) {
            return Ok(bounds);
        }
        let bounds = match self.has_own_stats(fragment, variable, reads).await? {
            true => {
                let schema = Arc::new(Schema::new([field.clone()]));
                let reader = self.reader(fragment, schema, reads).await?;
                reader.read(&first_rows(rows)).await?.column(0).clone()
            }
            false => self.compute_bounds(fragment, variable, reads).await?,
        };
        cache.insert(key, bounds.clone(), bounds.get_array_memory_size());
        Ok(bounds)
    }

    /// Whether we wrote the stats of `variable` in a fragment with its values, and for them.
    pub(crate) async fn has_own_stats(
        &self,
        fragment: usize,
        variable: &str,
        reads: &Reads,
    ) -> Result<bool> {
        let stats = names::stats_column(variable);
        let leaves = [(variable, VALUES), (&stats, "min"), (&stats, "max")];
        let [Some((file, values)), Some(min), Some(max)] =
            leaves.map(|(column, child)| self.leaf_of(fragment, column, child))
        else {
            return Ok(false);
        };
        let is_here = |(other, _): (&DataFile, u32)| other.path == file.path;
        if FileChecksums::in_name(&file.path).is_none() || !is_here(min) || !is_here(max) {
            return Ok(false);
        }
        let rows = self.fragment(fragment).physical_rows;
        let opened = self.access(reads).open(file, rows).await?;
        let written = &opened.metadata.file_schema.fields;
        let [values, min, max] = [values, min.1, max.1].map(|leaf| owner(written, leaf));
        Ok(min == max && values.map(names::stats_column).as_deref() == min)
    }

    /// The counts of `variable` in all rows of a fragment, deleted ones included, if they are known.
    pub(crate) async fn value_counts(
        &self,
        fragment: usize,
        variable: &str,
        reads: &Reads,
    ) -> Result<Option<ValueCounts>> {
        let Some((file, leaf)) = self.leaf_of(fragment, variable, VALUES) else {
            return Ok(Some(ValueCounts::default()));
        };
        // Another program may copy the notes of our file to one with other values.
        if FileChecksums::in_name(&file.path).is_none() {
            return Ok(None);
        }
        let rows = self.fragment(fragment).physical_rows;
        let opened = self.access(reads).open(file, rows).await?;
        Ok(noted_counts(&opened.metadata.file_schema, leaf))
    }

    async fn compute_bounds(
        &self,
        fragment: usize,
        variable: &str,
        reads: &Reads,
    ) -> Result<ArrayRef> {
        let mut leaves = Leaves::default();
        leaves.add(&[variable, VALUES]);
        let schema = leaves.schema(&self.schema());
        let field: Field = schema.field(0).clone();
        let reader = self.reader(fragment, schema, reads).await?;
        let rows = first_rows(self.fragments()[fragment].rows);
        let mut batches = reader.stream(rows, BATCH_ROWS, BATCH_BYTES);
        let mut parts = Vec::new();
        while let Some(batch) = batches.try_next().await? {
            let bounds = stats::compute(&field, batch.column(0))?;
            parts.push(
                bounds.ok_or_else(|| Error::Internal(format!("'{variable}' has no bounds")))?,
            );
        }
        Ok(concat(
            &parts.iter().map(AsRef::as_ref).collect::<Vec<_>>(),
        )?)
    }
}

/// The name under which the column with the `leaf`th leaf of a file was written.
fn owner(columns: &[LanceField], leaf: u32) -> Option<&str> {
    let mut end = 0;
    let column = columns.iter().find(|column| {
        end += leaf_ids(column).len();
        end > leaf as usize
    });
    Some(&column?.name)
}
