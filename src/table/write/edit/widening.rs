//! Gives a leaf a wider type, by writing it again as an extra file of its fragment.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::BooleanArray;
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use futures::TryStreamExt;
use lance_core::datatypes::Field as LanceField;
use lance_table::format::Fragment;

use crate::Result;
use crate::nd::VALUES;
use crate::table::handle::Table;
use crate::table::reader::{Access, BATCH_BYTES, BATCH_ROWS, FragmentReader, Reads, first_rows};
use crate::table::schema::{Leaves, MergedSchema, TableSchema, assemble, check_exact, leaf_ids};
use crate::table::store::{Litter, Store};
use crate::table::write::file::{FileFormat, StagedFile, rewrite_file};

impl Table {
    /// Refuses a widening that would change a stored value of `variable`.
    pub(crate) async fn check_exact(&self, variable: &str, columns: &MergedSchema) -> Result<()> {
        let mut leaves = Leaves::default();
        leaves.add(&[variable, VALUES]);
        let schema = leaves.schema(&self.schema());
        for index in (0..self.num_fragments()).filter(|&i| self.fragment_has(i, variable)) {
            let mut batches = self.read_live(index, schema.clone()).await?;
            while let Some(batch) = batches.try_next().await? {
                check_exact(&batch, columns)?;
            }
        }
        Ok(())
    }
}

/// Writes the leaves whose type differs from the wanted one. It remembers its files, so that a
/// commit that has to start over does not write them again.
#[derive(Default)]
pub(crate) struct Rewriter(HashMap<(Vec<String>, SchemaRef), StagedFile>);

/// A fragment and the schema that its field ids belong to.
struct FragmentToWiden<'a> {
    store: &'a Store,
    table_schema: &'a TableSchema,
    fragment: &'a Fragment,
    /// The rows whose values must not change.
    exact: Option<&'a BooleanBuffer>,
}

impl Rewriter {
    /// The extra file for a fragment of `table`, if it needs one.
    pub async fn stored(
        &mut self,
        table: &Table,
        index: usize,
        columns: &MergedSchema,
        exact: Option<&BooleanBuffer>,
        format: &FileFormat,
        litter: &Litter,
    ) -> Result<Option<StagedFile>> {
        let old = FragmentToWiden {
            store: table.store(),
            table_schema: table.table_schema(),
            fragment: table.fragment(index),
            exact,
        };
        self.rewrite(old, columns, format, litter).await
    }

    /// The extra file for a staged fragment, if it needs one.
    pub async fn staged(
        &mut self,
        store: &Store,
        file: &StagedFile,
        columns: &MergedSchema,
        exact: bool,
        format: &FileFormat,
        litter: &Litter,
    ) -> Result<Option<StagedFile>> {
        if columns.holds_unchanged(&file.schema) {
            return Ok(None);
        }
        let (table_schema, fragment) = file.alone()?;
        let all_rows = BooleanBuffer::new_set(file.rows as usize);
        let old = FragmentToWiden {
            store,
            table_schema: &table_schema,
            fragment: &fragment,
            exact: exact.then_some(&all_rows),
        };
        self.rewrite(old, columns, format, litter).await
    }

    async fn rewrite(
        &mut self,
        old: FragmentToWiden<'_>,
        columns: &MergedSchema,
        format: &FileFormat,
        litter: &Litter,
    ) -> Result<Option<StagedFile>> {
        let FragmentToWiden {
            store,
            table_schema,
            fragment,
            exact,
        } = old;
        let held: HashSet<_> = fragment
            .files
            .iter()
            .flat_map(|file| file.fields.iter())
            .collect();
        let mut leaves = Leaves::default();
        for (field, stored) in table_schema
            .arrow
            .fields()
            .iter()
            .zip(&table_schema.stored.fields)
        {
            if let Some(wanted) = columns.get(field.name()) {
                let is_held = |leaf: &LanceField| leaf_ids(leaf).iter().all(|id| held.contains(id));
                changed_leaves(
                    field,
                    stored,
                    wanted,
                    &is_held,
                    &mut Vec::new(),
                    &mut leaves,
                );
            }
        }
        if leaves == Leaves::default() {
            return Ok(None);
        }
        let wide = Arc::new(Schema::new(leaves.select(columns.fields())));
        let key = (
            fragment
                .files
                .iter()
                .map(|file| file.path.clone())
                .collect(),
            wide.clone(),
        );
        if let Some(file) = self.0.get(&key) {
            return Ok(Some(file.clone()));
        }
        let as_stored = leaves.schema(&table_schema.arrow);
        let access = Access {
            store,
            reads: &Reads::default(),
            is_thorough: true,
        };
        let reader = FragmentReader::open(access, table_schema, fragment, as_stored).await?;
        // Every file of a fragment has all its rows, the deleted ones too.
        let rows = first_rows(fragment.physical_rows.unwrap_or_default() as u64);
        let mut batches = reader.stream(rows, BATCH_ROWS, BATCH_BYTES);
        let (mut widened, mut start) = (Vec::new(), 0);
        while let Some(batch) = batches.try_next().await? {
            let rows = batch.num_rows();
            if let Some(live) = exact {
                let live = BooleanArray::from(live.slice(start, rows));
                check_exact(&filter_record_batch(&batch, &live)?, columns)?;
            }
            widened.push(assemble(&[batch], &wide, rows)?);
            start += rows;
        }
        let file = rewrite_file(store, format, wide, widened, litter).await?;
        self.0.insert(key, file.clone());
        Ok(Some(file))
    }
}

fn changed_leaves<'a>(
    field: &'a Field,
    stored: &LanceField,
    wanted: &Field,
    is_held: &impl Fn(&LanceField) -> bool,
    path: &mut Vec<&'a str>,
    leaves: &mut Leaves,
) {
    path.push(field.name());
    match (field.data_type(), wanted.data_type()) {
        (have, want) if have == want => {}
        (DataType::Struct(children), DataType::Struct(wanted)) => {
            for child in children {
                let found = stored.child(child.name()).zip(wanted.find(child.name()));
                if let Some((stored, (_, wanted))) = found {
                    changed_leaves(child, stored, wanted, is_held, path, leaves);
                }
            }
        }
        _ if is_held(stored) => leaves.add(path),
        _ => {}
    }
    path.pop();
}
