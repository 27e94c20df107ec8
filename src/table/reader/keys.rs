//! Reads the keys of datasets, and finds the rows that may have one.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use futures::TryStreamExt;

use super::ranges::{BATCH_BYTES, BATCH_ROWS, first_rows};
use super::reads::Reads;
use crate::Result;
use crate::table::handle::Table;
use crate::table::schema::names::{KEY, SOURCE};

/// The hash of each key in a fragment and its row, sorted. Deleted rows are among them.
type KeyIndex = Arc<[(u32, u32)]>;

fn hash(key: &str) -> u32 {
    crc32fast::hash(key.as_bytes())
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
        let mut found = Vec::new();
        for index in 0..self.num_fragments() {
            let mut batches = self.read_live(index, text_columns(&[KEY, SOURCE])).await?;
            while let Some(batch) = batches.try_next().await? {
                let rows = text_column(&batch, 0).iter().zip(text_column(&batch, 1));
                found.extend(
                    rows.filter_map(|(key, source)| Some((key?.into(), source.map(Into::into)))),
                );
            }
        }
        Ok(found)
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

    async fn key_index(&self, fragment: usize) -> Result<KeyIndex> {
        let files = self.fragment(fragment).files.iter();
        let files: Vec<_> = files.map(|file| file.path.as_str()).collect();
        let key = self.store().cache_key(files.join("/"), 0, self.is_thorough);
        let cache = &self.store().session().caches().key_indexes;
        if let Some(index) = cache.get(&key) {
            return Ok(index);
        }
        let (schema, rows) = (text_columns(&[KEY]), self.fragments()[fragment].rows);
        let reader = self.reader(fragment, schema, &Reads::default()).await?;
        let mut batches = reader.stream(first_rows(rows), BATCH_ROWS, BATCH_BYTES);
        let (mut index, mut row) = (Vec::new(), 0);
        while let Some(batch) = batches.try_next().await? {
            for key in text_column(&batch, 0) {
                index.extend(key.map(|key| (hash(key), row)));
                row += 1;
            }
        }
        index.sort_unstable();
        let index = KeyIndex::from(index);
        cache.insert(key, index.clone(), 128 + size_of_val(&*index));
        Ok(index)
    }
}
