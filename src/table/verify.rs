//! Looks for damage in one version of a table.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use futures::TryStreamExt;
use lance_table::format::DataFile;
use object_store::ObjectStoreExt;

use super::layout::leaf_ids;
use super::reader::damaged;
use super::write::checksum_in_name;
use super::{Table, names, stats};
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
        for file in &self.fragment(index).files {
            self.verify_file(file).await?;
        }
        let mut fields = self.content_schema(index).fields().to_vec();
        let stats = fields
            .iter()
            .filter_map(|field| stats::field(field))
            .map(Arc::new);
        fields.extend(stats.filter(|_| self.has_stats()).collect::<Vec<_>>());
        let mut batches = self.read_live(index, Arc::new(Schema::new(fields))).await?;
        while let Some(batch) = batches.try_next().await? {
            self.verify_rows(index, &batch)?;
        }
        Ok(())
    }

    async fn verify_file(&self, file: &DataFile) -> Result<()> {
        let store = self.store();
        let path = store.data_file(&file.path);
        let Some(size) = store.size(&path).await? else {
            return Err(damaged(store, &path, "it does not exist"));
        };
        if let Some(expected) = file.file_size_bytes.get().filter(|n| n.get() != size) {
            return Err(damaged(
                store,
                &path,
                format_args!("it has {size} bytes, not {expected}"),
            ));
        }
        let Some(expected) = checksum_in_name(&file.path) else {
            return Ok(());
        };
        const STEP: u64 = 16 << 20;
        let mut checksum = crc32fast::Hasher::new();
        for start in (0..size).step_by(STEP as usize) {
            let piece = store
                .objects
                .inner
                .get_range(&path, start..size.min(start + STEP))
                .await;
            let failed = |error| store.error(format_args!("read data/{}", file.path), error);
            checksum.update(&piece.map_err(failed)?);
        }
        match checksum.finalize() == expected {
            true => Ok(()),
            false => Err(damaged(store, &path, "its checksum is wrong")),
        }
    }

    fn verify_rows(&self, index: usize, batch: &RecordBatch) -> Result<()> {
        for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            let name = field.name();
            if !names::is_variable(name) {
                continue;
            }
            nd::validate_column(field, column).map_err(|error| self.blame(index, name, error))?;
            if let Some(stored) = batch.column_by_name(&names::stats_column(name))
                && stats::compute(field, column)?
                    .is_some_and(|fresh| fresh.as_ref() != stored.as_ref())
            {
                return Err(self.blame(index, name, format!("the stats of '{name}' are wrong")));
            }
        }
        nd::validate_sizes(batch).map_err(|error| self.blame(index, "", error))
    }

    /// The error for the file of a fragment that holds the values of `variable`.
    fn blame(&self, index: usize, variable: &str, cause: impl std::fmt::Display) -> Error {
        let values = self
            .layout()
            .stored_field(variable)
            .map(|column| leaf_ids(column)[0]);
        let files = &self.fragment(index).files;
        let holder = files
            .iter()
            .find(|file| values.is_some_and(|id| file.fields.contains(&id)));
        let name = holder.or(files.first()).map_or("", |file| &file.path);
        damaged(self.store(), &self.store().data_file(name), cause)
    }
}
