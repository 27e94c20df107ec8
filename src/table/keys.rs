//! Finds datasets by their keys.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, StringArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};

use super::names::{self, KEY, SOURCE};
use super::reader::{BATCH_BYTES, BATCH_ROWS, ranges};
use super::{BytesRead, RowSelector, Table};
use crate::Result;

fn text_columns(names: &[&str]) -> SchemaRef {
    let fields = names
        .iter()
        .map(|name| Field::new(*name, DataType::Utf8, true));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

fn text(batch: &RecordBatch, column: usize) -> &StringArray {
    batch.column(column).as_string()
}

/// Selects the rows that have one of these keys.
pub(super) struct KeySelector(pub Arc<HashSet<String>>);

#[async_trait]
impl RowSelector for KeySelector {
    async fn select(&self, table: &Table, fragment_index: usize) -> Result<BooleanBuffer> {
        let wanted = |key: Option<&str>| key.is_some_and(|key| self.0.contains(key));
        let test = |batch: &RecordBatch| Ok(text(batch, 0).iter().map(wanted).collect());
        table
            .rows_where(fragment_index, text_columns(&[KEY]), test)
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
        let selector = KeySelector(Arc::new([key.to_string()].into()));
        let reads: Vec<_> = (0..self.num_fragments())
            .map(|index| self.read_selected(index, &selector))
            .collect();
        stream::iter(reads).buffered(8).try_concat().await
    }

    async fn read_selected(
        &self,
        index: usize,
        selector: &KeySelector,
    ) -> Result<Vec<RecordBatch>> {
        let rows = ranges(&selector.select(self, index).await?);
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        let reader = self
            .reader(index, self.content_schema(index), &BytesRead::default())
            .await?;
        reader
            .stream(rows, BATCH_ROWS, BATCH_BYTES)
            .try_collect()
            .await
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
