//! Looks for damage in one version of a table.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use futures::TryStreamExt;

use crate::table::handle::Table;
use crate::table::reader::Reads;
use crate::table::schema::{leaf_ids, names, stats};
use crate::{Error, Result, nd};

/// What a verification covered.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verified {
    /// The number of data files.
    pub files: u64,
    /// The number of datasets.
    pub datasets: u64,
}

impl Table {
    /// Reads all of this version, and checks the size and checksum of each data file, the shape
    /// of each variable, and the stats. The error names each damaged file.
    pub async fn verify(&self) -> Result<Verified> {
        // Not from this snapshot, which remembers the deletion files that it has read.
        let table = self.uncached().await?;
        let mut problems = Vec::new();
        for index in 0..table.num_fragments() {
            match table.verify_fragment(index).await {
                Err(Error::Damaged(problem)) => problems.push(problem),
                other => other?,
            }
        }
        if !problems.is_empty() {
            return Err(Error::Damaged(problems.join("\n")));
        }
        let files = (0..self.num_fragments()).map(|index| self.fragment(index).files.len());
        Ok(Verified {
            files: files.sum::<usize>() as u64,
            datasets: self.count_rows(),
        })
    }

    async fn verify_fragment(&self, index: usize) -> Result<()> {
        // Checksums come first, so that no decoder sees bytes which are known to be wrong.
        let reads = Reads::default();
        for file in &self.fragment(index).files {
            self.access(&reads).check_whole(file).await?;
        }
        let mut fields = self.content_schema(index).fields().to_vec();
        for field in fields.clone() {
            if let Some(stats) = stats::field(&field)
                && self.has_own_stats(index, field.name(), &reads).await?
            {
                fields.push(Arc::new(stats));
            }
        }
        let mut batches = self.read_live(index, Arc::new(Schema::new(fields))).await?;
        while let Some(batch) = batches.try_next().await? {
            self.verify_rows(index, &batch)?;
        }
        Ok(())
    }

    fn verify_rows(&self, index: usize, batch: &RecordBatch) -> Result<()> {
        for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            let name = field.name();
            if !names::is_variable(name) {
                continue;
            }
            nd::validate_column(field, column).map_err(|error| self.blame(index, name, error))?;
            if let Some(stored) = batch.column_by_name(&names::stats_column(name))
                && let Some(fresh) = stats::compute(field, column)?
                && fresh.as_ref() != stored.as_ref()
            {
                return Err(self.blame(index, name, format!("the stats of '{name}' are wrong")));
            }
        }
        nd::validate_sizes(batch).map_err(|error| self.blame(index, "", error))
    }

    /// The error for the file of a fragment that holds the values of `variable`.
    fn blame(&self, index: usize, variable: &str, cause: impl std::fmt::Display) -> Error {
        let values = self
            .table_schema()
            .stored_field(variable)
            .map(|column| leaf_ids(column)[0]);
        let files = &self.fragment(index).files;
        let holder = files
            .iter()
            .find(|file| values.is_some_and(|id| file.fields.contains(&id)));
        let name = holder.or(files.first()).map_or("", |file| &file.path);
        self.store().damaged(&self.store().data_file(name), cause)
    }
}
