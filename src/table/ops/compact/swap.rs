//! The two commits of a compaction.
//!
//! Lance orders fragments by id. So that the new ones keep their place, every fragment after the
//! first rewritten one gets a new id too, on the same data files.

use std::ops::Range;

use arrow::datatypes::Field;
use async_trait::async_trait;
use lance_table::format::Fragment;
use lance_table::transaction::{Operation, RewriteGroup};

use crate::table::commit::{Change, Planned};
use crate::table::handle::Table;
use crate::table::schema::{MergedSchema, names};
use crate::table::store::{Litter, write_deletions};
use crate::table::write::{NextSchema, StagedFile};
use crate::{Error, Result};

/// Neighbouring fragments, and the files that take their place.
pub(super) struct Rewritten {
    pub old: Vec<Fragment>,
    pub new: Vec<StagedFile>,
}

/// A stretch of the table from the first rewritten fragment on.
enum Stretch<'a> {
    Rewritten(&'a Rewritten),
    /// The position of a fragment that only gets a new id.
    Kept(usize),
}

fn conflict(latest: &Table) -> Error {
    Error::CommitConflict(format!(
        "another writer changed fragments of table '{}' while they were compacted; no dataset \
         was affected, so compact again",
        latest.location()
    ))
}

/// The only column of a file for which just empty datasets were left. The table may lack it so far.
fn placeholder(file: &StagedFile) -> Option<&Field> {
    Some(file.schema.column_with_name(names::PLACEHOLDER)?.1)
}

/// Fails unless the rewritten fragments are still as they were read.
fn stretches<'a>(groups: &'a [Rewritten], latest: &Table) -> Result<Vec<Stretch<'a>>> {
    let fragments = latest.snapshot.manifest().fragments.as_slice();
    let columns = MergedSchema::of(latest.table_schema());
    let is_current = |file: &StagedFile| {
        file.stats == latest.has_stats()
            && (placeholder(file).is_some() || columns.holds_unchanged(&file.schema))
    };
    let mut stretches = Vec::new();
    let mut next = None;
    for group in groups {
        let start = fragments.partition_point(|fragment| fragment.id < group.old[0].id);
        if !fragments[start..].starts_with(&group.old) || !group.new.iter().all(is_current) {
            return Err(conflict(latest));
        }
        stretches.extend((next.unwrap_or(start)..start).map(Stretch::Kept));
        stretches.push(Stretch::Rewritten(group));
        next = Some(start + group.old.len());
    }
    stretches.extend((next.unwrap_or(fragments.len())..fragments.len()).map(Stretch::Kept));
    Ok(stretches)
}

/// Sets aside the ids of the new fragments.
pub(super) struct Reserve<'a> {
    pub groups: &'a [Rewritten],
    pub ids: Range<u64>,
}

#[async_trait]
impl Change for Reserve<'_> {
    async fn plan(&mut self, latest: &Table, _: &Litter) -> Result<Option<Planned>> {
        let needed = |stretch: &Stretch| match stretch {
            Stretch::Rewritten(group) => group.new.len() as u32,
            Stretch::Kept(_) => 1,
        };
        let num_fragments = stretches(self.groups, latest)?.iter().map(needed).sum();
        let first = latest.next_fragment_id();
        self.ids = first..first + u64::from(num_fragments);
        Ok(Some(Operation::ReserveFragments { num_fragments }.into()))
    }
}

/// Puts the new fragments in the place of the old.
pub(super) struct Swap<'a> {
    pub groups: &'a [Rewritten],
    pub reserved: Range<u64>,
}

#[async_trait]
impl Change for Swap<'_> {
    async fn plan(&mut self, latest: &Table, litter: &Litter) -> Result<Option<Planned>> {
        // If ids were given out since, their fragments must move too, so all start anew.
        let mut id = match latest.next_fragment_id() {
            next if next == self.reserved.end => self.reserved.start,
            next => next,
        };
        let mut schema = NextSchema::of(latest);
        if self.groups.iter().map(|it| it.old.len()).sum::<usize>() == latest.num_fragments() {
            schema.forget_rows();
        }
        for file in self.groups.iter().flat_map(|group| &group.new) {
            schema.grow_own_columns(file)?;
        }
        let mut groups = Vec::new();
        for stretch in stretches(self.groups, latest)? {
            let (old_fragments, mut new_fragments) = match stretch {
                Stretch::Rewritten(group) => {
                    let new = group
                        .new
                        .iter()
                        .map(|file| file.fragment(vec![schema.adopt(file)]));
                    (group.old.clone(), new.collect())
                }
                Stretch::Kept(index) => {
                    let old = latest.fragment(index);
                    let mut new = old.clone();
                    // A deletion file is named after the id of its fragment.
                    if old.deletion_file.is_some() {
                        let live = latest.live_rows(index).await?;
                        new.deletion_file =
                            write_deletions(latest.store(), latest.version(), id, &live, litter)
                                .await?;
                    }
                    (vec![old.clone()], vec![new])
                }
            };
            for fragment in &mut new_fragments {
                fragment.id = id;
                id += 1;
            }
            groups.push(RewriteGroup {
                old_fragments,
                new_fragments,
            });
        }
        Ok(Some(Planned {
            operation: Operation::Rewrite {
                groups,
                rewritten_indices: Vec::new(),
                frag_reuse_index: None,
            },
            schema: Some(schema.stored),
            restored: None,
        }))
    }
}
