//! Reads the dataset that has a key.

use arrow::array::{RecordBatch, StringArray};
use arrow::compute::filter_record_batch;
use arrow::compute::kernels::cmp::eq;
use futures::TryStreamExt;

use crate::Result;
use crate::table::handle::Table;
use crate::table::reader::{BATCH_BYTES, BATCH_ROWS, Reads, text_column};
use crate::table::schema::names::KEY;

impl Table {
    /// The rows that have `key`, in table order: none, one, or one for each chunk of the dataset.
    ///
    /// A batch has the columns of its fragment, with the key, source and record but without stats.
    pub async fn get(&self, key: &str) -> Result<Vec<RecordBatch>> {
        if !self.has_keys() {
            return Ok(Vec::new());
        }
        let found = self.for_each_fragment(8, |index| self.get_in(index, key));
        Ok(found.await?.concat())
    }

    async fn get_in(&self, fragment: usize, key: &str) -> Result<Vec<RecordBatch>> {
        let rows = self.rows_with_hash_of(fragment, key).await?;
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
            let same = eq(text_column(&batch, column), &StringArray::new_scalar(key))?;
            confirmed.push(filter_record_batch(&batch, &same)?);
        }
        Ok(confirmed)
    }
}
