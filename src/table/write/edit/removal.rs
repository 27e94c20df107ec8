//! Chooses the datasets that an edit removes.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use async_trait::async_trait;
use futures::TryStreamExt;

use crate::Result;
use crate::table::handle::Table;
use crate::table::predicate::parse_lance_filter;
use crate::table::reader::{KeyHashes, text_column, text_columns};
use crate::table::scan::{RowSelector, Selection};
use crate::table::schema::names::{KEY, SOURCE};

/// The datasets that a commit removes.
#[derive(Clone)]
pub(crate) enum Removal {
    /// Those that match a filter in Lance's SQL.
    Filter(String),
    Selected(Arc<dyn RowSelector>),
}

impl Removal {
    /// A filter is parsed for each version, as the types of its columns can change.
    pub fn selector(&self, table: &Table) -> Result<Arc<dyn RowSelector>> {
        Ok(match self {
            Self::Filter(text) => {
                Arc::new(Selection::default().and(parse_lance_filter(text, table)?))
            }
            Self::Selected(selector) => selector.clone(),
        })
    }
}

/// Selects the rows that have one of these keys, and the source that goes with it if there is one.
pub(crate) struct KeySelector {
    sources: HashMap<String, Option<String>>,
    hashes: KeyHashes,
}

impl KeySelector {
    pub fn new(sources: HashMap<String, Option<String>>) -> Self {
        let hashes = KeyHashes::of(sources.keys());
        Self { sources, hashes }
    }
}

#[async_trait]
impl RowSelector for KeySelector {
    async fn select(&self, table: &Table, fragment_index: usize) -> Result<BooleanBuffer> {
        if !table.has_any_hash(fragment_index, &self.hashes).await? {
            let rows = table.fragments()[fragment_index].rows;
            return Ok(BooleanBuffer::new_unset(rows as usize));
        }
        let wanted = |(key, source): (Option<&str>, Option<&str>)| {
            let only_from = key.and_then(|key| self.sources.get(key));
            only_from.is_some_and(|only_from| only_from.is_none() || only_from.as_deref() == source)
        };
        let columns = match self.sources.values().any(Option::is_some) {
            true => [KEY, SOURCE].as_slice(),
            false => &[KEY],
        };
        let live = table.live_rows(fragment_index).await?;
        let mut passed = Vec::with_capacity(live.len());
        let mut batches = table
            .read_live(fragment_index, text_columns(columns))
            .await?;
        while let Some(batch) = batches.try_next().await? {
            let (keys, sources) = (
                text_column(&batch, 0),
                text_column(&batch, columns.len() - 1),
            );
            passed.extend(keys.iter().zip(sources).map(wanted));
        }
        let mut passed = passed.into_iter();
        Ok((live.iter().map(|live| live && passed.next() == Some(true))).collect())
    }
}
