//! The state of an open writer.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::DataType;
use futures::{StreamExt, TryStreamExt, stream};

use super::admit::{admit, conform};
use super::buffer::{Boundary, Buffer};
use super::edit::{Edit, KeySelector, Removal, Start, UniqueKeys, exists};
use super::file::{FileFormat, Staged, StagedFile};
use super::lossless::{Placed, Placing, attribute_name, attributes_as_text};
use super::options::{Mode, WriteOptions};
use crate::nd::{self, Casting, Note, Notes};
use crate::table::commit::commit;
use crate::table::handle::Table;
use crate::table::schema::{MergedSchema, Settings, check_exact, inexact};
use crate::table::snapshot::Snapshot;
use crate::table::store::{Litter, Location, Store};
use crate::{Error, Result};

/// Data that has passed every check, and the columns that will hold it.
pub(super) struct Accepted<T> {
    data: T,
    columns: MergedSchema,
    beyond_float: HashSet<String>,
    /// What the table does to a dataset, by its key.
    pub notes: Vec<(String, Notes)>,
}

pub(super) struct OpenWrite {
    location: Location,
    store: Store,
    options: WriteOptions,
    /// The version that an append adds to.
    pub base: Option<Table>,
    columns: MergedSchema,
    /// The variables of which this writer holds integers that float64 cannot.
    beyond_float: HashSet<String>,
    /// Those at the savepoint.
    saved_beyond_float: HashSet<String>,
    /// Each with the source that its rows must have, if they must.
    pub removed_keys: HashMap<String, Option<String>>,
    pub unique_keys: Option<UniqueKeys>,
    pub buffer: Buffer,
    pub litter: Litter,
}

impl OpenWrite {
    pub async fn new(location: Location, options: WriteOptions) -> Result<Self> {
        options.check()?;
        let store = Store::connect(&location).await?;
        let base = match options.mode {
            Mode::Append => Some(Table::latest_in(&store, &location).await?),
            Mode::Overwrite => Snapshot::latest(&store).await?.and(None),
            Mode::Create => match Snapshot::latest(&store).await {
                Ok(None) => None,
                Ok(Some(table)) if options.or_append => {
                    Some(Table::new(&store, &location, table, false))
                }
                Ok(Some(_)) => return Err(exists(&location)),
                Err(Error::InvalidTable(cause)) => {
                    return Err(Error::TableExists(format!(
                        "another table already exists, so choose another place: {cause}"
                    )));
                }
                Err(error) => return Err(error),
            },
        };
        if let Some((base, filter)) = base.as_ref().zip(options.replace.clone()) {
            Removal::Filter(filter).selector(base)?;
        }
        let column_options = options.column_options.clone();
        let format = match &base {
            Some(base) => FileFormat::for_table(base, column_options),
            None => {
                let defaults = options.column_defaults.clone();
                let settings = Settings {
                    stats: options.stats,
                    defaults,
                };
                FileFormat::new(settings, column_options, None)
            }
        };
        let litter = Litter::new(&store);
        Ok(Self {
            buffer: Buffer::new(&store, &litter, format, &options)?,
            columns: base
                .as_ref()
                .map(|base| MergedSchema::of(base.table_schema()))
                .unwrap_or_default(),
            beyond_float: HashSet::new(),
            saved_beyond_float: HashSet::new(),
            removed_keys: HashMap::new(),
            unique_keys: None,
            location,
            store,
            options,
            base,
            litter,
        })
    }

    /// Checks and casts batches, changing nothing.
    pub async fn check(
        &self,
        batches: Vec<RecordBatch>,
        annotated: bool,
    ) -> Result<Accepted<Vec<RecordBatch>>> {
        let casting = self.options.casting;
        let mut placing = Placing {
            base: self.base.as_ref(),
            columns: self.columns.clone(),
            beyond_float: self.beyond_float.clone(),
            placed: Placed::default(),
        };
        for batch in batches.into_iter().filter(|batch| batch.num_rows() > 0) {
            let batch = admit(&batch, casting, annotated)?;
            if casting == Casting::Lossless {
                placing.add(batch).await?;
                continue;
            }
            (placing.columns).absorb(batch.schema_ref(), &self.options.marks, casting)?;
            placing.placed.batches.push(batch);
        }
        let Placing {
            columns,
            beyond_float,
            placed,
            ..
        } = placing;
        if casting == Casting::Lossless {
            (placed.batches.iter()).try_for_each(|batch| check_exact(batch, &columns))?;
            self.check_widenings(&columns).await?;
        }
        let data = placed
            .batches
            .into_iter()
            .map(|batch| conform(batch, &columns));
        Ok(Accepted {
            data: data.collect::<Result<_>>()?,
            columns,
            beyond_float,
            notes: placed.notes,
        })
    }

    /// Checks the files of another writer, changing nothing but that they are ours to remove.
    pub async fn check_staged(&self, staged: Staged) -> Result<Accepted<Vec<StagedFile>>> {
        let (mut columns, mut notes) = (self.columns.clone(), Notes::default());
        (staged.files.iter()).for_each(|file| self.litter.add(self.store.data_file(&file.name)));
        for file in &staged.files {
            if file.stats != self.buffer.format.settings.stats {
                return Err(Error::InvalidArgument(format!(
                    "data was staged for table '{}' with another setting for stats",
                    self.location
                )));
            }
            let before = columns.clone();
            columns.absorb(&file.schema, &file.marks, self.options.casting)?;
            for (column, key) in attributes_as_text(&file.schema, &before, &columns) {
                notes.add(Note::TextAttribute, attribute_name(&column, &key));
            }
        }
        if self.options.casting == Casting::Lossless {
            check_not_float(&staged.beyond_float, &columns)?;
            self.check_widenings(&columns).await?;
        }
        Ok(Accepted {
            data: staged.files,
            columns,
            beyond_float: staged.beyond_float,
            // The keys of staged rows are not known here.
            notes: vec![(String::new(), notes)],
        })
    }

    /// Refuses widenings that would change a value which was written earlier.
    async fn check_widenings(&self, columns: &MergedSchema) -> Result<()> {
        check_not_float(&self.beyond_float, columns)?;
        let Some(base) = &self.base else {
            return Ok(());
        };
        for (variable, _) in columns.widened_since(&self.columns) {
            let stored = base.table_schema().field(&variable);
            let stored = stored.and_then(|field| nd::value_type(field.data_type()));
            if stored.is_some_and(nd::widening_can_round) {
                // A clean-up may have removed the files of the version that we started from.
                base.latest().await?.check_exact(&variable, columns).await?;
            }
        }
        Ok(())
    }

    pub async fn add(&mut self, accepted: Accepted<Vec<RecordBatch>>) -> Result<()> {
        let widenings = accepted.columns.widened_since(&self.columns);
        if !widenings.is_empty() && self.widens_early() {
            self.widen_now(&widenings).await?;
        }
        if !accepted.columns.is(&self.columns) {
            self.buffer.columns_changed();
        }
        self.columns = accepted.columns;
        self.beyond_float.extend(accepted.beyond_float);
        for batch in accepted.data {
            self.buffer.push(batch, &self.columns).await?;
        }
        Ok(())
    }

    pub async fn add_staged(&mut self, accepted: Accepted<Vec<StagedFile>>) -> Result<()> {
        self.columns = accepted.columns;
        self.beyond_float.extend(accepted.beyond_float);
        self.buffer.push_files(accepted.data, &self.columns).await
    }

    /// Otherwise the widening goes into the final commit. An early one must not show readers
    /// half of a replacement, nor rows that may yet be rolled back.
    fn widens_early(&self) -> bool {
        let options = &self.options;
        options.casting == Casting::Promote
            && !options.single_version
            && options.mode != Mode::Overwrite
            && options.replace.is_none()
            && self.removed_keys.is_empty()
            && (self.buffer.boundary.as_ref()).is_none_or(|at| at.row == self.buffer.rows())
    }

    async fn widen_now(&mut self, widenings: &[(String, DataType)]) -> Result<()> {
        let added = self.buffer.take_files(&self.columns).await?;
        if self.base.is_none() && added.is_empty() {
            return Ok(());
        }
        let mut table = self.commit(added).await?;
        // Another writer may have widened further already.
        let stored = MergedSchema::of(table.table_schema());
        let wider = widenings.iter().filter_map(|(variable, to)| {
            let to = Casting::Promote.variable_type(stored.value_type(variable)?, to)?;
            Some((variable.clone(), to))
        });
        let mut edit = Edit {
            widenings: wider.collect(),
            ..Edit::default()
        };
        table.commit("widen", &mut edit).await?;
        self.buffer.format = Arc::new(FileFormat::for_table(
            &table,
            self.options.column_options.clone(),
        ));
        self.base = Some(table);
        // A rollback cannot undo a commit.
        if let Some(boundary) = &mut self.buffer.boundary {
            for (variable, to) in widenings {
                boundary.columns.widen(variable, to)?;
            }
        }
        Ok(())
    }

    pub fn savepoint(&mut self) {
        self.buffer.boundary = Some(Boundary {
            row: self.buffer.rows(),
            columns: self.columns.clone(),
        });
        self.saved_beyond_float.clone_from(&self.beyond_float);
    }

    pub async fn rollback(&mut self) -> Result<()> {
        if let Some(Boundary { row, columns }) = self.buffer.boundary.take() {
            self.buffer.truncate(row).await?;
            self.columns = columns;
            self.beyond_float = std::mem::take(&mut self.saved_beyond_float);
        }
        Ok(())
    }

    pub async fn stage(&mut self) -> Result<Staged> {
        self.buffer.boundary = None;
        let files = self.buffer.take_files(&self.columns).await?;
        self.litter.release(
            &files
                .iter()
                .map(|file| self.store.data_file(&file.name))
                .collect(),
        );
        Ok(Staged {
            files,
            beyond_float: self.beyond_float.clone(),
        })
    }

    pub async fn finish(&mut self) -> Result<Table> {
        self.buffer.boundary = None;
        let added = self.buffer.take_files(&self.columns).await?;
        if self.base.is_none() && added.is_empty() {
            return Err(Error::InvalidArgument(format!(
                "no datasets were written, so there is nothing to make table '{}' from",
                self.location
            )));
        }
        // If every write was refused, the datasets that they were to replace must stay.
        if added.is_empty() {
            self.options.replace = None;
        }
        match self.commit(added.clone()).await {
            Err(Error::TableExists(_)) if self.options.or_append => {
                self.base = Some(Table::latest_in(&self.store, &self.location).await?);
                self.commit(added).await
            }
            outcome => outcome,
        }
    }

    /// Writes all rows so far, so that none is held any more.
    pub async fn flush(&mut self) -> Result<()> {
        self.buffer.flush(&self.columns).await
    }

    /// Files from a worker on another disk, or a week-old writer, must not make a broken version.
    async fn check_present(store: &Store, file: &StagedFile) -> Result<()> {
        let path = store.data_file(&file.name);
        let error = match store.size(&path).await? {
            Some(size) if size == file.bytes => return Ok(()),
            Some(size) => store.damaged(&path, format_args!("it has {size} bytes")),
            None => store.missing(&path),
        };
        Err(error.about("a file that was staged is gone before the commit"))
    }

    async fn commit(&mut self, added: Vec<StagedFile>) -> Result<Table> {
        let check = |file| Self::check_present(&self.store, file);
        let checks = stream::iter(added.iter().map(check).collect::<Vec<_>>());
        let at_once = self.store.session().reads_at_once();
        checks.buffered(at_once).try_collect::<()>().await?;
        let options = &self.options;
        let keys = (!self.removed_keys.is_empty())
            .then(|| Removal::Selected(Arc::new(KeySelector::new(self.removed_keys.clone()))));
        let removals = options.replace.clone().map(Removal::Filter).into_iter();
        let removals: Vec<_> = removals.chain(keys).collect();
        let settings = self.buffer.format.settings.clone();
        let (name, start) = match (&self.base, options.mode) {
            (Some(_), _) if removals.is_empty() => ("append", Start::Latest),
            (Some(_), _) if added.is_empty() => ("delete", Start::Latest),
            (Some(_), _) => ("replace", Start::Latest),
            (None, Mode::Overwrite) => ("overwrite", Start::Overwrite(settings)),
            (None, _) => ("create", Start::Create(settings)),
        };
        let known = self.base.as_ref().filter(|_| !options.merge_schema);
        let mut edit = Edit {
            start,
            added,
            removals,
            casting: options.casting,
            column_options: options.column_options.clone(),
            known_variables: known.map(|base| base.variables().into_iter().collect()),
            unique_keys: self.unique_keys.take(),
            ..Edit::default()
        };
        let table = commit(&self.store, &self.location, name, &mut edit, &self.litter).await;
        self.unique_keys = edit.unique_keys;
        table
    }
}

fn check_not_float(variables: &HashSet<String>, columns: &MergedSchema) -> Result<()> {
    let is_float = |name: &&String| columns.value_type(name) == Some(&DataType::Float64);
    match variables.iter().find(is_float) {
        Some(name) => Err(inexact(name, &DataType::Int64, &DataType::Float64)),
        None => Ok(()),
    }
}
