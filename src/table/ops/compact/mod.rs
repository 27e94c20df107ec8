//! Merges small fragments, splits large ones and drops deleted rows, keeping the order.
//!
//! Lance's own compaction plans by row count, cannot split, and reorders rows.

mod plan;
mod records;
mod swap;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{RecordBatch, UInt64Array};
use arrow::datatypes::Schema;

use self::plan::ReadUnit;
pub(super) use self::records::inflated;
use self::swap::{Reserve, Rewritten, Swap};
use crate::nd::batch_of;
use crate::table::commit::{commit, files};
use crate::table::handle::Table;
use crate::table::reader::{
    BATCH_BYTES, BATCH_ROWS, FragmentReader, Reads, cut, ranges, revision_field,
};
use crate::table::schema::{names, union};
use crate::table::store::Litter;
use crate::table::write::{self, FileFormat, StagedFile};
use crate::{Error, Result};

/// What [`Table::compact`] aims for.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct CompactOptions {
    /// The size of a fragment on disk. 128 MiB by default.
    pub target_fragment_bytes: Option<u64>,
    /// The share of deleted rows from which a fragment is rewritten. 0.1 by default.
    pub deleted_fraction: Option<f64>,
}

/// What a compaction rewrote.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Compacted {
    /// The fragments that were rewritten.
    pub fragments_removed: u64,
    /// The fragments that took their place.
    pub fragments_added: u64,
    /// The data files and deletion files of the rewritten fragments.
    pub files_removed: u64,
    /// The data files of the new fragments.
    pub files_added: u64,
}

impl Table {
    /// Compacts the latest version in two commits, or in none if there is nothing to do.
    pub async fn compact(&mut self, options: CompactOptions) -> Result<Compacted> {
        self.compact_fragments(options, false).await
    }

    /// Compacts as [`compact`](Self::compact) does, but encodes every fragment anew. So a table from
    /// an earlier release or from another writer shrinks.
    pub async fn rewrite(&mut self, options: CompactOptions) -> Result<Compacted> {
        self.compact_fragments(options, true).await
    }

    async fn compact_fragments(&mut self, options: CompactOptions, all: bool) -> Result<Compacted> {
        self.check_writable()?;
        let target = write::fragment_target(options.target_fragment_bytes)?;
        let deleted_fraction = options.deleted_fraction.unwrap_or(0.1);
        if !(0.0..=1.0).contains(&deleted_fraction) {
            return Err(Error::InvalidOption(format!(
                "deleted_fraction must be from 0 to 1, not {deleted_fraction}"
            )));
        }
        let latest = self.latest().await?;
        let litter = Litter::new(latest.store());
        let outcome = async {
            let groups = match all {
                true => latest.rewrite_all(target, &litter).await?,
                false => {
                    latest
                        .rewrite_some(target, deleted_fraction, &litter)
                        .await?
                }
            };
            latest.swap(groups, &litter).await
        };
        let outcome = outcome.await;
        litter.clear().await;
        if matches!(outcome, Err(Error::Damaged(_))) && latest.lost_files().await? {
            return Err(Error::CommitConflict(format!(
                "table '{}' was changed and cleaned up during the compaction; run it again",
                self.location()
            )));
        }
        let compacted;
        (*self, compacted) = outcome?;
        Ok(compacted)
    }

    /// Whether this version has files that the latest one does not, which a clean-up may remove.
    async fn lost_files(&self) -> Result<bool> {
        let used = |table: &Self| files(table.store(), table.snapshot.manifest());
        Ok(!used(self).is_subset(&used(&self.latest().await?)))
    }

    async fn rewrite_all(&self, target: u64, litter: &Litter) -> Result<Vec<Rewritten>> {
        let all = 0..self.num_fragments();
        let mut parts = self
            .share_out(self.units(all.clone(), target).await?, target)
            .into_iter();
        let mut new = Vec::new();
        if let Some(first) = parts.next() {
            // The first part shows how much smaller the rest will be.
            let before: f64 = first.iter().map(|unit| unit.disk).sum();
            new.push(self.write_part(first, litter).await?);
            let rest = parts.flatten().map(|unit| ReadUnit {
                disk: unit.disk * new[0].bytes as f64 / before,
                ..unit
            });
            for part in self.share_out(rest.collect(), target) {
                new.push(self.write_part(part, litter).await?);
            }
        }
        let old: Vec<_> = all.map(|index| self.fragment(index).clone()).collect();
        Ok(Vec::from_iter(
            (!old.is_empty()).then_some(Rewritten { old, new }),
        ))
    }

    async fn rewrite_some(
        &self,
        target: u64,
        deleted_fraction: f64,
        litter: &Litter,
    ) -> Result<Vec<Rewritten>> {
        let mut groups = Vec::new();
        for group in plan::groups(self.fragments(), target, deleted_fraction) {
            let parts = self.share_out(self.units(group.clone(), target).await?, target);
            let old = &self.fragments()[group.clone()];
            let gains = match old.len() {
                1 => parts.len() > 1,
                merged => parts.len() < merged,
            };
            if !gains
                && !old
                    .iter()
                    .any(|info| plan::has_many_deleted(info, deleted_fraction))
            {
                continue;
            }
            let mut new = Vec::new();
            for part in parts {
                new.push(self.write_part(part, litter).await?);
            }
            let old = group.map(|index| self.fragment(index).clone()).collect();
            groups.push(Rewritten { old, new });
        }
        Ok(groups)
    }

    fn share_out(&self, units: Vec<ReadUnit>, target: u64) -> Vec<Vec<ReadUnit>> {
        let leaves = |fragment| self.leaf_ids(fragment);
        plan::share_out(units, leaves, target, write::memory_limit(target))
    }

    /// Commits the new fragments in the place of the old.
    async fn swap(&self, groups: Vec<Rewritten>, litter: &Litter) -> Result<(Self, Compacted)> {
        if groups.is_empty() {
            return Ok((self.clone(), Compacted::default()));
        }
        let old = || groups.iter().flat_map(|group| &group.old);
        let added = groups.iter().map(|group| group.new.len() as u64).sum();
        let compacted = Compacted {
            fragments_removed: old().count() as u64,
            fragments_added: added,
            files_removed: old()
                .map(|f| f.files.len() as u64 + u64::from(f.deletion_file.is_some()))
                .sum(),
            files_added: added,
        };
        let (store, location) = (self.store(), self.location());
        let mut reserve = Reserve {
            groups: &groups,
            ids: 0..0,
        };
        commit(
            store,
            location,
            "reserve",
            &mut reserve,
            &Litter::new(store),
        )
        .await?;
        let mut swap = Swap {
            groups: &groups,
            reserved: reserve.ids,
        };
        Ok((
            commit(store, location, "compact", &mut swap, litter).await?,
            compacted,
        ))
    }

    fn leaf_ids(&self, fragment: usize) -> Vec<u64> {
        let files = self.fragment(fragment).files.iter();
        let ids = files.flat_map(|file| file.fields.iter());
        ids.filter_map(|id| u64::try_from(*id).ok()).collect()
    }

    async fn content_reader(&self, index: usize) -> Result<FragmentReader> {
        let (schema, reads) = (self.content_schema(index), Reads::default());
        self.thorough().reader(index, schema, &reads).await
    }

    /// The live rows of some fragments, in units that are small against the target.
    async fn units(&self, group: Range<usize>, target: u64) -> Result<Vec<ReadUnit>> {
        let mut units = Vec::new();
        for fragment in group {
            let live = ranges(&self.live_rows(fragment).await?);
            let row_bytes = self
                .content_reader(fragment)
                .await?
                .row_bytes(&live)
                .await?;
            let memory: f64 = row_bytes.iter().map(|&bytes| bytes as f64).sum();
            let ratio = plan::live_bytes(&self.fragments()[fragment]).max(1.0) / memory.max(1.0);
            let limit = (target as f64 / 32.0 / ratio).min(BATCH_BYTES as f64) as u64;
            let cuts = cut(&live, &row_bytes, BATCH_ROWS, limit).into_iter();
            units.extend(cuts.map(|(rows, memory)| ReadUnit {
                fragment,
                rows,
                disk: memory as f64 * ratio,
                memory,
            }));
        }
        Ok(units)
    }

    /// Writes one new fragment. It is all that a compaction holds in memory.
    async fn write_part(&self, part: Vec<ReadUnit>, litter: &Litter) -> Result<StagedFile> {
        let mut batches: Vec<RecordBatch> = Vec::new();
        for units in part.chunk_by(|a, b| a.fragment == b.fragment) {
            let reader = self.content_reader(units[0].fragment).await?;
            let rows: Vec<_> = units.iter().flat_map(|unit| unit.rows.clone()).collect();
            let revisions = self.thorough().revisions(units[0].fragment).await?;
            for rows in reader.split(&rows, BATCH_ROWS, BATCH_BYTES).await? {
                let batch = inflated(write::used_parts(&reader.read(&rows).await?)?)?;
                let (schema, mut columns, count) = batch.into_parts();
                let mut fields = schema.fields().to_vec();
                if let Some(revisions) = &revisions {
                    let own = rows
                        .into_iter()
                        .flatten()
                        .map(|row| revisions[row as usize]);
                    fields.push(revision_field());
                    columns.push(Arc::new(UInt64Array::from_iter_values(own)));
                }
                batches.push(batch_of(Arc::new(Schema::new(fields)), columns, count)?);
            }
        }
        let mut columns = self.schema().fields().to_vec();
        columns.extend(self.field(names::REVISION).is_none().then(revision_field));
        let schema = Arc::new(Schema::new(union(&batches, &columns)));
        let format = FileFormat::for_table(self, HashMap::new());
        write::rewrite_file(self.store(), &format, schema, batches, litter).await
    }
}
