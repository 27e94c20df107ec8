//! The stats columns of fragments, kept between queries.

use std::sync::{Arc, LazyLock};

use arrow::array::ArrayRef;
use arrow::datatypes::{FieldRef, Schema};
use moka::sync::Cache;

use super::{BytesRead, first_rows};
use crate::Result;
use crate::table::Table;

const CACHE_BYTES: u64 = 128 << 20;

/// A connection, the data files of a fragment, and a column. A file's bytes never change.
type Key = (u64, Vec<String>, FieldRef);

static BOUNDS: LazyLock<Cache<Key, ArrayRef>> = LazyLock::new(|| {
    let bytes = |_: &Key, bounds: &ArrayRef| {
        bounds
            .get_array_memory_size()
            .try_into()
            .unwrap_or(u32::MAX)
    };
    Cache::builder()
        .weigher(bytes)
        .max_capacity(CACHE_BYTES)
        .build()
});

impl Table {
    /// The stats column `field` for all rows of a fragment, deleted ones included.
    pub(crate) async fn bounds(
        &self,
        fragment: usize,
        field: &FieldRef,
        bytes_read: &BytesRead,
    ) -> Result<ArrayRef> {
        let files = self
            .fragment(fragment)
            .files
            .iter()
            .map(|file| file.path.clone());
        let key = (self.store().id, files.collect(), field.clone());
        if let Some(bounds) = BOUNDS.get(&key) {
            return Ok(bounds);
        }
        let reader = self
            .reader(fragment, Arc::new(Schema::new([field.clone()])), bytes_read)
            .await?;
        let batch = reader
            .read(&first_rows(self.fragments()[fragment].rows))
            .await?;
        BOUNDS.insert(key, batch.column(0).clone());
        Ok(batch.column(0).clone())
    }
}
