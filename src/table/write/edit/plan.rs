//! Plans an edit against the latest version.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use arrow::datatypes::DataType;
use async_trait::async_trait;
use lance_table::format::Fragment;
use lance_table::transaction::Operation;

use super::next_schema::NextSchema;
use super::removal::Removal;
use super::unique_keys::UniqueKeys;
use super::widening::Rewriter;
use crate::nd::Casting;
use crate::table::commit::{Change, Planned};
use crate::table::handle::Table;
use crate::table::scan::RowSelector;
use crate::table::schema::{ColumnOptions, MergedSchema, Settings, names};
use crate::table::store::{Litter, Location, Store, write_deletions};
use crate::table::write::file::{FileFormat, StagedFile};
use crate::{Error, Result};

/// What an edit starts from.
#[derive(Debug, Clone, Default)]
pub(crate) enum Start {
    /// The latest version.
    #[default]
    Latest,
    /// Nothing: a table must not exist.
    Create(Settings),
    /// Nothing, whether or not a table exists.
    Overwrite(Settings),
}

#[derive(Default)]
pub(crate) struct Edit {
    pub start: Start,
    /// One file for each new fragment, in order.
    pub added: Vec<StagedFile>,
    pub removals: Vec<Removal>,
    pub widenings: Vec<(String, DataType)>,
    /// Settles the types where staged files and the table differ.
    pub casting: Casting,
    /// The options of columns that are new.
    pub column_options: HashMap<String, ColumnOptions>,
    /// The variables that the writer started from, unless it may add to another writer's.
    pub known_variables: Option<HashSet<String>>,
    /// The number of datasets that the last plan removes.
    pub deleted: u64,
    pub rewriter: Rewriter,
    /// Present if added rows are to lose a key that the table has.
    pub unique_keys: Option<UniqueKeys>,
}

pub(crate) fn exists(location: &Location) -> Error {
    Error::TableExists(format!(
        "a table exists at '{location}': append to it, or use the mode 'overwrite'"
    ))
}

/// The live rows of a fragment that no selector chooses.
async fn rows_left(
    table: &Table,
    fragment: usize,
    selectors: &[Arc<dyn RowSelector>],
) -> Result<BooleanBuffer> {
    let mut live = table.live_rows(fragment).await?;
    for selector in selectors {
        live = &live & &!&selector.select(table, fragment).await?;
    }
    Ok(live)
}

#[async_trait]
impl Change for Edit {
    async fn plan(&mut self, latest: &Table, litter: &Litter) -> Result<Option<Planned>> {
        match self.start.clone() {
            Start::Latest => self.change(latest, litter).await,
            Start::Create(_) => Err(exists(latest.location())),
            Start::Overwrite(settings) => {
                self.replace_all(latest.store(), settings, Some(latest), litter)
                    .await
            }
        }
    }

    async fn create(&mut self, store: &Store, litter: &Litter) -> Result<Option<Planned>> {
        match self.start.clone() {
            Start::Latest => Ok(None),
            Start::Create(settings) | Start::Overwrite(settings) => {
                self.replace_all(store, settings, None, litter).await
            }
        }
    }
}

impl Edit {
    async fn replace_all(
        &mut self,
        store: &Store,
        settings: Settings,
        replaced: Option<&Table>,
        litter: &Litter,
    ) -> Result<Option<Planned>> {
        let mut columns = MergedSchema::default();
        for file in &self.added {
            columns.absorb(&file.schema, &file.marks, self.casting)?;
        }
        let mut schema = NextSchema::empty(&settings, replaced);
        let format = FileFormat::new(settings, self.column_options.clone(), None);
        schema.grow(&columns, |name| format.options(name))?;
        let fragments = self
            .new_fragments(store, None, &columns, &format, &mut schema, litter)
            .await?;
        let operation = Operation::Overwrite {
            fragments,
            schema: schema.stored,
            config_upsert_values: None,
            initial_bases: None,
        };
        Ok(Some(operation.into()))
    }

    async fn change(&mut self, latest: &Table, litter: &Litter) -> Result<Option<Planned>> {
        let columns = self.columns(latest)?;
        let format = FileFormat::for_table(latest, self.column_options.clone());
        let mut schema = NextSchema::of(latest);
        schema.grow(&columns, |name| format.options(name))?;

        let selectors = self.removals.iter().map(|removal| removal.selector(latest));
        let selectors = selectors.collect::<Result<Vec<_>>>()?;
        let mut staying = Vec::new().into_iter();
        if !selectors.is_empty() || schema.is_widened() {
            let rows = latest.for_each_fragment(1, |index| rows_left(latest, index, &selectors));
            staying = rows.await?.into_iter();
        }
        let (mut kept, mut updated, mut dropped) = (Vec::new(), Vec::new(), Vec::new());
        self.deleted = 0;
        for (index, info) in latest.fragments().iter().enumerate() {
            let mut fragment = latest.fragment(index).clone();
            let Some(live) = staying.next() else {
                kept.push(fragment);
                continue;
            };
            let remaining = live.count_set_bits() as u64;
            let removed = info.rows - info.deleted - remaining;
            self.deleted += removed;
            if removed > 0 && remaining == 0 {
                dropped.push(info.id);
                continue;
            }
            if removed > 0 {
                fragment.deletion_file =
                    write_deletions(latest.store(), latest.version(), info.id, &live, litter)
                        .await?;
                updated.push(fragment.clone());
            }
            if schema.is_widened() {
                let exact = (self.casting == Casting::Lossless).then_some(&live);
                let widened = self
                    .rewriter
                    .stored(latest, index, &columns, exact, &format, litter);
                let widened = widened.await?;
                schema.retire(&mut fragment);
                fragment
                    .files
                    .extend(widened.map(|file| schema.adopt(&file)));
            }
            kept.push(fragment);
        }

        let store = latest.store();
        let mut added = self
            .new_fragments(store, Some(latest), &columns, &format, &mut schema, litter)
            .await?;
        let first_id = latest.next_fragment_id();
        (added.iter_mut().zip(first_id..)).for_each(|(fragment, id)| fragment.id = id);
        let same_schema = schema.stored.fields == latest.table_schema().stored.fields;
        let operation = match (same_schema, added.is_empty(), self.deleted == 0) {
            (true, true, true) => return Ok(None),
            (true, false, true) => Operation::Append { fragments: added },
            (true, true, false) => Operation::Delete {
                updated_fragments: updated,
                deleted_fragment_ids: dropped,
                predicate: String::new(),
            },
            _ => Operation::Merge {
                fragments: [kept, added].concat(),
                // False makes another Lance writer's pending append conflict, not lose values.
                preserves_nullability: !schema.is_widened(),
                schema: schema.stored,
            },
        };
        Ok(Some(operation.into()))
    }

    /// The columns of the next version. The writer has checked its files against the version
    /// that it started from, so a refusal here is another writer's doing.
    fn columns(&self, latest: &Table) -> Result<MergedSchema> {
        let conflict = |cause: &dyn std::fmt::Display| {
            Error::CommitConflict(format!(
                "another writer changed table '{}', and nothing was committed: {cause}",
                latest.location()
            ))
        };
        if let Some(known) = &self.known_variables {
            let is_new = |name: &String| names::is_variable(name) && !known.contains(name);
            let mut ours = self.added.iter().flat_map(|file| file.schema.fields());
            let ours = ours.find(|field| is_new(field.name()));
            if let Some((ours, theirs)) = ours.zip(latest.variables().into_iter().find(is_new)) {
                return Err(conflict(&format_args!(
                    "it added the variable '{theirs}' while this one adds '{}'. Write again, or \
                     append with merge_schema",
                    ours.name()
                )));
            }
        }
        let mut columns = MergedSchema::of(latest.table_schema());
        for file in &self.added {
            if file.stats != latest.has_stats() {
                return Err(conflict(
                    &"it was overwritten with another setting for stats",
                ));
            }
            columns
                .absorb(&file.schema, &file.marks, self.casting)
                .map_err(|error| conflict(&error))?;
        }
        for (variable, to) in &self.widenings {
            columns.widen(variable, to)?;
        }
        Ok(columns)
    }

    async fn new_fragments(
        &mut self,
        store: &Store,
        added_to: Option<&Table>,
        columns: &MergedSchema,
        format: &FileFormat,
        schema: &mut NextSchema,
        litter: &Litter,
    ) -> Result<Vec<Fragment>> {
        let exact = self.casting == Casting::Lossless;
        if let Some(keys) = &mut self.unique_keys {
            keys.start(&self.added, added_to).await?;
        }
        let mut fragments = Vec::with_capacity(self.added.len());
        for file in &self.added {
            let widened = self
                .rewriter
                .staged(store, file, columns, exact, format, litter)
                .await?;
            let stripped = match &mut self.unique_keys {
                Some(keys) => keys.strip(store, file, format, litter).await?,
                None => None,
            };
            let files = std::iter::once(file).chain(&widened).chain(&stripped);
            fragments.push(file.fragment(schema.adopt_all(files)));
        }
        Ok(fragments)
    }
}
