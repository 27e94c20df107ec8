//! Finds the calendar in which some datasets have a variable.

use arrow::array::{Array, AsArray};
use futures::TryStreamExt;

use crate::Result;
use crate::nd::DIM_SIZES;
use crate::nd::convert::{Dating, dating};
use crate::table::handle::Table;
use crate::table::reader::{BATCH_BYTES, BATCH_ROWS, Reads};
use crate::table::schema::Leaves;
use crate::table::schema::names::RESTORE;

impl Table {
    /// How the rows with these numbers give `variable` back. It stops at the first that differs.
    pub(crate) async fn dating(&self, variable: &str, numbers: &[u64]) -> Result<Dating> {
        let mut leaves = Leaves::default();
        leaves.add(&[variable, DIM_SIZES]);
        leaves.add(&[RESTORE]);
        let (schema, reads) = (leaves.schema(&self.schema()), Reads::default());
        if schema.fields().len() < 2 {
            return Ok(Dating::Instants);
        }
        let mut all = Dating::Unknown;
        for chunk in self.chunks_of(numbers)? {
            let reader = self.reader(chunk.fragment, schema.clone(), &reads).await?;
            let mut batches = reader.stream(chunk.ranges().to_vec(), BATCH_ROWS, BATCH_BYTES);
            while let Some(batch) = batches.try_next().await? {
                let records = batch[RESTORE].as_binary::<i32>().iter().enumerate();
                for (_, record) in records.filter(|(row, _)| batch[variable].is_valid(*row)) {
                    all = all.and(dating(record, variable)?);
                    if matches!(all, Dating::Mixed) {
                        return Ok(all);
                    }
                }
            }
        }
        Ok(all)
    }
}
