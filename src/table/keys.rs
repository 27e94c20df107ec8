//! Finds datasets by their keys.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use arrow::array::{AsArray, RecordBatch, StringArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;
use arrow::compute::kernels::cmp::eq;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use moka::sync::Cache;

use super::names::{self, KEY, SOURCE};
use super::reader::{BATCH_BYTES, BATCH_ROWS, first_rows};
use super::{Reads, RowSelector, Table};
use crate::Result;

/// The hash of each key in a fragment and its row, sorted. Deleted rows are among them.
type KeyIndex = Arc<[(u32, u32)]>;

/// A connection, the data files of a fragment, and whether the table is thorough.
type IndexId = (u64, Vec<String>, bool);

static INDEXES: LazyLock<Cache<IndexId, KeyIndex>> = LazyLock::new(|| {
    let bytes =
        |_: &_, index: &KeyIndex| (128 + size_of_val(&**index)).try_into().unwrap_or(u32::MAX);
    Cache::builder()
        .weigher(bytes)
        .max_capacity(128 << 20)
        .build()
});

fn hash(key: &str) -> u32 {
    crc32fast::hash(key.as_bytes())
}

fn text_columns(names: &[&str]) -> SchemaRef {
    let fields = names
        .iter()
        .map(|name| Field::new(*name, DataType::Utf8, true));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

fn text(batch: &RecordBatch, column: usize) -> &StringArray {
    batch.column(column).as_string()
}

/// Selects the rows that have one of these keys, and the source that goes with it if there is one.
pub(super) struct KeySelector(pub HashMap<String, Option<String>>);

#[async_trait]
impl RowSelector for KeySelector {
    async fn select(&self, table: &Table, fragment_index: usize) -> Result<BooleanBuffer> {
        let wanted = |(key, source): (Option<&str>, Option<&str>)| {
            let only_from = key.and_then(|key| self.0.get(key));
            only_from.is_some_and(|only_from| only_from.is_none() || only_from.as_deref() == source)
        };
        let columns = match self.0.values().any(Option::is_some) {
            true => [KEY, SOURCE].as_slice(),
            false => &[KEY],
        };
        let test = |batch: &RecordBatch| {
            let rows = text(batch, 0).iter().zip(text(batch, columns.len() - 1));
            Ok(rows.map(wanted).collect())
        };
        table
            .rows_where(fragment_index, text_columns(columns), test)
            .await
    }
}

impl Table {
    /// The key and the source of each row that has a key, in table order.
    #[doc(hidden)]
    pub async fn sources(&self) -> Result<Vec<(String, Option<String>)>> {
        let mut found = Vec::new();
        for index in 0..self.num_fragments() {
            let mut batches = self.read_live(index, text_columns(&[KEY, SOURCE])).await?;
            while let Some(batch) = batches.try_next().await? {
                let rows = text(&batch, 0).iter().zip(text(&batch, 1));
                found.extend(
                    rows.filter_map(|(key, source)| Some((key?.into(), source.map(Into::into)))),
                );
            }
        }
        Ok(found)
    }

    /// The rows that have `key`, in table order, with their hidden records but without stats.
    #[doc(hidden)]
    pub async fn get(&self, key: &str) -> Result<Vec<RecordBatch>> {
        if !self.has_keys() {
            return Ok(Vec::new());
        }
        let reads: Vec<_> = (0..self.num_fragments())
            .map(|index| self.get_in(index, key))
            .collect();
        stream::iter(reads).buffered(8).try_concat().await
    }

    async fn get_in(&self, fragment: usize, key: &str) -> Result<Vec<RecordBatch>> {
        let (index, wanted) = (self.key_index(fragment).await?, hash(key));
        let first = index.partition_point(|(hash, _)| *hash < wanted);
        let found = index[first..].chunk_by(|a, b| a.0 == b.0).next();
        let Some(found) = found.filter(|found| found[0].0 == wanted) else {
            return Ok(Vec::new());
        };
        let live = self.live_rows(fragment).await?;
        let rows = found.iter().filter(|(_, row)| live.value(*row as usize));
        let rows: Vec<_> = rows
            .map(|&(_, row)| u64::from(row)..u64::from(row) + 1)
            .collect();
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        let schema = self.content_schema(fragment);
        let column = schema.index_of(KEY)?;
        let reader = self.reader(fragment, schema, &Reads::default()).await?;
        // Another key may have the same hash.
        let mut confirmed = Vec::new();
        let mut batches = reader.stream(rows, BATCH_ROWS, BATCH_BYTES);
        while let Some(batch) = batches.try_next().await? {
            let same = eq(text(&batch, column), &StringArray::new_scalar(key))?;
            confirmed.push(filter_record_batch(&batch, &same)?);
        }
        Ok(confirmed)
    }

    async fn key_index(&self, fragment: usize) -> Result<KeyIndex> {
        let files = self.fragment(fragment).files.iter();
        let files = files.map(|file| file.path.clone()).collect();
        let id = (self.store().id, files, self.is_thorough);
        if let Some(index) = INDEXES.get(&id) {
            return Ok(index);
        }
        let (schema, rows) = (text_columns(&[KEY]), self.fragments()[fragment].rows);
        let reader = self.reader(fragment, schema, &Reads::default()).await?;
        let mut batches = reader.stream(first_rows(rows), BATCH_ROWS, BATCH_BYTES);
        let (mut index, mut row) = (Vec::new(), 0);
        while let Some(batch) = batches.try_next().await? {
            for key in text(&batch, 0) {
                index.extend(key.map(|key| (hash(key), row)));
                row += 1;
            }
        }
        index.sort_unstable();
        let index = KeyIndex::from(index);
        INDEXES.insert(id, index.clone());
        Ok(index)
    }

    /// The columns that a fragment holds, without those derived from others.
    pub(super) fn content_schema(&self, index: usize) -> SchemaRef {
        let fields = self.layout().schema.fields();
        let held = self
            .fragment_columns(index)
            .into_iter()
            .map(|at| fields[at].clone());
        let content = held.filter(|field| names::is_content(field.name()));
        Arc::new(Schema::new(content.collect::<Vec<_>>()))
    }
}
