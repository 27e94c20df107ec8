//! Takes from staged rows the keys that a table must not get.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray};
use arrow::compute::nullif;
use arrow::datatypes::Schema;
use futures::TryStreamExt;

use crate::Result;
use crate::nd::batch_of;
use crate::table::handle::Table;
use crate::table::reader::{Access, BATCH_BYTES, BATCH_ROWS, FragmentReader, Reads, first_rows};
use crate::table::schema::names::{KEY, RESTORE, SOURCE};
use crate::table::store::{Litter, Store};
use crate::table::write::file::{FileFormat, StagedFile, write_file};

/// Keeps a commit from giving a table a key twice. A row with such a key is stored as one that
/// never had a key, source or record. This is decided at the commit, where no writer can get between.
#[derive(Default)]
pub(crate) struct UniqueKeys {
    /// Keys that the writer found out too late to be unfit.
    unfit: HashSet<String>,
    /// Keys whose rows go in the same version.
    freed: HashSet<String>,
    /// The rows that lose their key in the last plan.
    pub stripped: u64,
    taken: HashSet<String>,
    /// The files of earlier plans, by staged file and the rows that lose their key.
    written: HashMap<(String, Vec<bool>), StagedFile>,
}

impl UniqueKeys {
    pub fn new<'a>(unfit: HashSet<String>, freed: impl Iterator<Item = &'a String>) -> Self {
        Self {
            unfit,
            freed: freed.cloned().collect(),
            ..Self::default()
        }
    }

    /// Starts a plan that adds `files` to `table`, or else to nothing.
    pub async fn start(&mut self, files: &[StagedFile], table: Option<&Table>) -> Result<()> {
        (self.taken, self.stripped) = (self.unfit.clone(), 0);
        let adds_keys = files.iter().any(|file| file.schema.index_of(KEY).is_ok());
        if let Some(table) = table.filter(|table| adds_keys && table.has_keys()) {
            let keys = table.sources().await?.into_iter().map(|(key, _)| key);
            self.taken
                .extend(keys.filter(|key| !self.freed.contains(key)));
        }
        Ok(())
    }

    /// A file with the columns that take the place of those in `file`, if it has such a key.
    pub async fn strip(
        &mut self,
        store: &Store,
        file: &StagedFile,
        format: &FileFormat,
        litter: &Litter,
    ) -> Result<Option<StagedFile>> {
        if self.taken.is_empty() || file.schema.index_of(KEY).is_err() {
            return Ok(None);
        }
        let columns = [KEY, SOURCE, RESTORE].map(|name| file.schema.fields().find(name));
        let columns = columns
            .into_iter()
            .flatten()
            .map(|(_, field)| field.clone());
        let schema = Arc::new(Schema::new(columns.collect::<Vec<_>>()));
        let (table_schema, fragment) = file.alone()?;
        let access = Access {
            store,
            reads: &Reads::default(),
            is_thorough: true,
        };
        let reader = FragmentReader::open(access, &table_schema, &fragment, schema.clone()).await?;
        let mut batches = reader.stream(first_rows(file.rows), BATCH_ROWS, BATCH_BYTES);
        let (mut stripped, mut losers) = (Vec::new(), Vec::new());
        while let Some(batch) = batches.try_next().await? {
            let keys = batch.column(0).as_string::<i32>().iter();
            let is_taken = |key: Option<&str>| key.is_some_and(|key| self.taken.contains(key));
            let lose: Vec<_> = keys.map(is_taken).collect();
            let mask = BooleanArray::from(lose.clone());
            let columns = batch.columns().iter().map(|column| nullif(column, &mask));
            let columns = columns.collect::<Result<_, _>>()?;
            stripped.push(batch_of(schema.clone(), columns, mask.len())?);
            losers.extend(lose);
        }
        let count = losers.iter().filter(|loses| **loses).count();
        if count == 0 {
            return Ok(None);
        }
        self.stripped += count as u64;
        let id = (file.name.clone(), losers);
        if !self.written.contains_key(&id) {
            let new = write_file(store, format, schema, stripped, litter).await?;
            self.written.insert(id.clone(), new);
        }
        Ok(self.written.get(&id).cloned())
    }
}
