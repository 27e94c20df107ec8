//! Reads the keys of datasets, and finds the rows that may have one.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use futures::{TryStreamExt, try_join};

use super::ranges::{BATCH_BYTES, BATCH_ROWS, first_rows};
use super::reads::Reads;
use crate::Result;
use crate::table::handle::Table;
use crate::table::schema::names::{KEY, RESTORE, SOURCE};
use crate::table::session::CacheKey;

/// The hash of each key in a fragment and its row, sorted. Deleted rows are among them.
type KeyIndex = Arc<[(u32, u32)]>;

fn hash(key: &str) -> u32 {
    crc32fast::hash(key.as_bytes())
}

/// The hashes of some keys.
pub(crate) struct KeyHashes(HashSet<u32>);

impl KeyHashes {
    pub fn of<'a>(keys: impl Iterator<Item = &'a String>) -> Self {
        Self(keys.map(|key| hash(key)).collect())
    }
}

pub(crate) fn text_columns(names: &[&str]) -> SchemaRef {
    let fields = names
        .iter()
        .map(|name| Field::new(*name, DataType::Utf8, true));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

pub(crate) fn text_column(batch: &RecordBatch, column: usize) -> &StringArray {
    batch.column(column).as_string()
}

impl Table {
    /// The [key](KEY) and the [source](SOURCE) of each row that has a key, in table order.
    pub async fn sources(&self) -> Result<Vec<(String, Option<String>)>> {
        let found = self.for_each_fragment(1, |index| self.sources_in(index));
        Ok(found.await?.into_iter().flatten().collect())
    }

    async fn sources_in(&self, fragment: usize) -> Result<Vec<(String, Option<String>)>> {
        let mut found = Vec::new();
        let read = self.read_keys(fragment, &[KEY, SOURCE], |batch, first| {
            let rows = text_column(batch, 0).iter().zip(text_column(batch, 1));
            found.extend(rows.zip(first..).filter_map(|((key, source), row)| {
                Some((row, (key?.into(), source.map(Into::into))))
            }));
        });
        let (live, _) = try_join!(self.live_rows(fragment), read)?;
        let found = found
            .into_iter()
            .filter(|(row, _)| live.value(*row as usize));
        Ok(found.map(|(_, pair)| pair).collect())
    }

    /// The source and the record of the first row that has `key`.
    pub(crate) async fn origin_of(
        &self,
        key: &str,
    ) -> Result<Option<(Option<String>, Option<Vec<u8>>)>> {
        let mut fields = text_columns(&[KEY, SOURCE]).fields().to_vec();
        fields.push(Field::new(RESTORE, DataType::Binary, true).into());
        let schema = Arc::new(Schema::new(fields));
        let in_fragment = async |fragment| {
            let reads = Reads::default();
            for row in self.rows_with_hash_of(fragment, key).await? {
                let reader = self.reader(fragment, schema.clone(), &reads).await?;
                let batch = reader.read(&[row]).await?;
                let text = |column| text_column(&batch, column).iter().next().flatten();
                if text(0) == Some(key) {
                    let record = batch.column(2).as_binary::<i32>().iter().next().flatten();
                    return Ok(Some((text(1).map(String::from), record.map(Vec::from))));
                }
            }
            Ok(None)
        };
        let found = self.for_each_fragment(8, in_fragment).await?;
        Ok(found.into_iter().flatten().next())
    }

    /// Whether a row of a fragment, deleted or not, has a key with one of these hashes.
    pub(crate) async fn has_any_hash(&self, fragment: usize, hashes: &KeyHashes) -> Result<bool> {
        let index = self.key_index(fragment).await?;
        Ok(index.iter().any(|(hash, _)| hashes.0.contains(hash)))
    }

    /// The live rows of a fragment whose key has the hash of `key`.
    pub(crate) async fn rows_with_hash_of(
        &self,
        fragment: usize,
        key: &str,
    ) -> Result<Vec<Range<u64>>> {
        let (index, wanted) = (self.key_index(fragment).await?, hash(key));
        let first = index.partition_point(|(hash, _)| *hash < wanted);
        let found = index[first..].chunk_by(|a, b| a.0 == b.0).next();
        let Some(found) = found.filter(|found| found[0].0 == wanted) else {
            return Ok(Vec::new());
        };
        let live = self.live_rows(fragment).await?;
        let rows = found.iter().filter(|(_, row)| live.value(*row as usize));
        Ok(rows
            .map(|&(_, row)| u64::from(row)..u64::from(row) + 1)
            .collect())
    }

    fn name_of_key_index(&self, fragment: usize) -> CacheKey {
        let files = self.fragment(fragment).files.iter();
        let files: Vec<_> = files.map(|file| file.path.as_str()).collect();
        self.store().cache_key(files.join("/"), 0, self.is_thorough)
    }

    async fn key_index(&self, fragment: usize) -> Result<KeyIndex> {
        let cache = &self.store().session().caches().key_indexes;
        match cache.get(&self.name_of_key_index(fragment)) {
            Some(index) => Ok(index),
            None => self.read_keys(fragment, &[KEY], |_, _| {}).await,
        }
    }

    /// Makes the index of a fragment's keys, which are the first of `columns`. `visit` gets each
    /// batch, and the number of its first row.
    async fn read_keys(
        &self,
        fragment: usize,
        columns: &[&str],
        mut visit: impl FnMut(&RecordBatch, u32),
    ) -> Result<KeyIndex> {
        let (schema, rows) = (text_columns(columns), self.fragments()[fragment].rows);
        let reader = self.reader(fragment, schema, &Reads::default()).await?;
        let mut batches = reader.stream(first_rows(rows), BATCH_ROWS, BATCH_BYTES);
        let (mut index, mut row) = (Vec::new(), 0);
        while let Some(batch) = batches.try_next().await? {
            visit(&batch, row);
            for key in text_column(&batch, 0) {
                index.extend(key.map(|key| (hash(key), row)));
                row += 1;
            }
        }
        index.sort_unstable();
        let index = KeyIndex::from(index);
        let cache = &self.store().session().caches().key_indexes;
        cache.insert(
            self.name_of_key_index(fragment),
            index.clone(),
            128 + size_of_val(&*index),
        );
        Ok(index)
    }
}
