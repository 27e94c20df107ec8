//! The number that tells one writing of a dataset from another, wherever its row has moved.
//!
//! It follows from the file and the row in which the key was first stored. Only a compaction, which
//! moves the row, and an edit, which gives it a new one, have to store it.

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Field, FieldRef, Schema, UInt64Type};
use lance_table::format::DataFile;

use super::ranges::first_rows;
use super::reads::Reads;
use crate::Result;
use crate::table::handle::Table;
use crate::table::schema::names::{KEY, REVISION};
use crate::table::store::FileChecksums;

/// Set in the revision of a row whose writer may have moved it without keeping its revision.
const DOUBTFUL: u64 = 1 << 63;

pub(crate) fn is_doubtful(revision: u64) -> bool {
    revision & DOUBTFUL != 0
}

pub(crate) fn revision_field() -> FieldRef {
    Field::new(REVISION, DataType::UInt64, true).into()
}

/// The revision of the first row of a file with this name. Those of the others follow.
pub(crate) fn first_revision(name: &str) -> u64 {
    let (start, end) = name.as_bytes().split_at(name.len().min(8));
    u64::from(crc32fast::hash(start) >> 2) << 32 | u64::from(crc32fast::hash(end))
}

fn keeps_revisions(file: &DataFile) -> bool {
    FileChecksums::has_blocks(&file.path)
}

impl Table {
    /// Of all rows of a fragment, deleted ones included. `None` if it has no keys.
    pub(crate) async fn revisions(&self, fragment: usize) -> Result<Option<Vec<u64>>> {
        let holder = |column| {
            let id = self.table_schema().stored_field(column)?.id;
            let mut files = self.fragment(fragment).files.iter();
            files.find(|file| file.fields.contains(&id))
        };
        let Some(file) = holder(KEY) else {
            return Ok(None);
        };
        let doubt = if keeps_revisions(file) { 0 } else { DOUBTFUL };
        let (first, rows) = (first_revision(&file.path), self.fragments()[fragment].rows);
        let mut revisions = Vec::from_iter((0..rows).map(|row| (first + row) | doubt));
        if holder(REVISION).is_some_and(keeps_revisions) {
            let schema = Schema::new([revision_field()]).into();
            let reader = self.reader(fragment, schema, &Reads::default()).await?;
            let batch = reader.read(&first_rows(rows)).await?;
            let stored = batch.column(0).as_primitive::<UInt64Type>();
            for (revision, stored) in revisions.iter_mut().zip(stored) {
                *revision = stored.unwrap_or(*revision);
            }
        }
        Ok(Some(revisions))
    }
}
