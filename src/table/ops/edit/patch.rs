//! An extra file of a fragment, whose leaves take the place of the same ones in its other files.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, RecordBatch, UInt64Array};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{FieldRef, Schema};
use futures::TryStreamExt;
use lance_table::format::Fragment;
use lance_table::transaction::Operation;

use crate::Result;
use crate::nd::batch_of;
use crate::table::commit::Planned;
use crate::table::handle::Table;
use crate::table::reader::{
    BATCH_BYTES, BATCH_ROWS, Reads, first_revision, first_rows, revision_field,
};
use crate::table::schema::names::RESTORE;
use crate::table::schema::{Leaves, MergedSchema};
use crate::table::store::Litter;
use crate::table::write::{FileFormat, NextSchema, StagedFile, rewrite_file};

/// Some consecutive rows of a fragment, deleted ones included, while they are edited.
pub(super) struct Rows {
    /// The leaves that the edit has asked for.
    pub stored: RecordBatch,
    pub live: BooleanBuffer,
    /// Those that the edit is for. It takes out those that it leaves as they are.
    pub touched: BooleanBuffer,
    pub records: Vec<Option<Arc<[u8]>>>,
}

/// What an edit does in one fragment.
pub(super) struct Job<'a, F> {
    pub fragment: usize,
    pub chosen: BooleanBuffer,
    pub reads: Leaves,
    /// The columns that `edit` gives.
    pub writes: Vec<FieldRef>,
    pub edit: &'a F,
}

/// The files of a fragment, its chosen rows, and the columns to write.
type JobId = (Vec<String>, Vec<usize>, Vec<FieldRef>);

type Written = (Option<StagedFile>, u64);

/// The files of an edit. A commit that has to start over does not write them again.
#[derive(Default)]
pub(super) struct Patches(HashMap<JobId, Written>);

impl Patches {
    /// The file, unless it would have no columns, and the number of rows that were touched.
    pub async fn write<F>(
        &mut self,
        table: &Table,
        job: Job<'_, F>,
        litter: &Litter,
    ) -> Result<Written>
    where
        F: Fn(&mut Rows, &[FieldRef]) -> Result<Vec<ArrayRef>> + Sync,
    {
        let files = table.fragment(job.fragment).files.iter();
        let id = (
            files.map(|it| format!("{it:?}")).collect(),
            job.chosen.set_indices().collect(),
            job.writes.clone(),
        );
        if !self.0.contains_key(&id) {
            self.0.insert(id.clone(), write(table, job, litter).await?);
        }
        Ok(self.0[&id].clone())
    }
}

async fn write<F>(table: &Table, mut job: Job<'_, F>, litter: &Litter) -> Result<Written>
where
    F: Fn(&mut Rows, &[FieldRef]) -> Result<Vec<ArrayRef>> + Sync,
{
    let (index, is_chosen) = (job.fragment, job.chosen.count_set_bits() > 0);
    let record_field = table.field(RESTORE);
    let record_field = record_field.filter(|_| is_chosen && table.fragment_has(index, RESTORE));
    let revisions = match is_chosen {
        true => table.revisions(index).await?,
        false => None,
    };
    let mut fields = job.writes.clone();
    fields.extend(record_field.cloned());
    fields.extend(revisions.is_some().then(revision_field));
    let schema = Arc::new(Schema::new(fields));

    job.reads.add(&[RESTORE]);
    let (wanted, live) = (
        job.reads.schema(&table.schema()),
        table.live_rows(index).await?,
    );
    let reader = (table.thorough().reader(index, wanted, &Reads::default())).await?;
    let mut stream = reader.stream(first_rows(live.len() as u64), BATCH_ROWS, BATCH_BYTES);
    let fresh = first_revision(&uuid::Uuid::new_v4().simple().to_string());
    let (mut batches, mut start, mut touched) = (Vec::new(), 0, 0);
    while let Some(stored) = stream.try_next().await? {
        let count = stored.num_rows();
        let records = stored
            .column_by_name(RESTORE)
            .map(AsArray::as_binary::<i32>);
        let record = |row| {
            records
                .filter(|it| it.is_valid(row))
                .map(|it| it.value(row).into())
        };
        let mut rows = Rows {
            records: (0..count).map(record).collect(),
            live: live.slice(start, count),
            touched: job.chosen.slice(start, count),
            stored: stored.clone(),
        };
        let mut columns = (job.edit)(&mut rows, &job.writes)?;
        if record_field.is_some() {
            columns.push(Arc::new(BinaryArray::from_iter(rows.records)));
        }
        if let Some(revisions) = &revisions {
            let revision = |(is_touched, row): (bool, usize)| match is_touched {
                true => fresh + row as u64,
                false => revisions[row],
            };
            let own = rows.touched.iter().zip(start..).map(revision);
            columns.push(Arc::new(UInt64Array::from_iter_values(own)));
        }
        batches.push(batch_of(schema.clone(), columns, count)?);
        start += count;
        touched += rows.touched.count_set_bits() as u64;
    }
    if schema.fields().is_empty() {
        return Ok((None, touched));
    }
    let format = FileFormat::for_table(table, HashMap::new());
    let file = rewrite_file(table.store(), &format, schema, batches, litter).await?;
    Ok((Some(file), touched))
}

/// Adds `file` to a fragment.
pub(super) fn apply(
    schema: &mut NextSchema,
    fragment: &mut Fragment,
    file: &StagedFile,
) -> Result<()> {
    schema.grow_own_columns(file)?;
    schema.overlay(&mut fragment.files, file);
    Ok(())
}

/// The version with these fragments, less the files of which it uses no leaf.
pub(super) fn planned(schema: NextSchema, mut fragments: Vec<Fragment>) -> Planned {
    for fragment in &mut fragments {
        (fragment.files).retain(|file| file.fields.iter().any(|id| *id >= 0));
    }
    let operation = Operation::Merge {
        fragments,
        // False makes another Lance writer's pending append conflict, not lose values.
        preserves_nullability: !schema.is_widened(),
        schema: schema.stored,
    };
    operation.into()
}

/// The column of a variable, and its siblings.
pub(super) fn columns_of(table: &Table, variable: &str) -> Result<Vec<String>> {
    let (columns, all) = (MergedSchema::of(table.table_schema()), table.variables());
    let is_its = |column: &String| {
        let marks = columns.marks().get(column);
        column == variable || marks.is_some_and(|it| it.sibling_of.as_deref() == Some(variable))
    };
    let found: Vec<_> = all.into_iter().filter(is_its).collect();
    match found.is_empty() {
        true => Err(table.no_such_variable(variable)),
        false => Ok(found),
    }
}
