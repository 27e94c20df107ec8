//! Gives a leaf a wider type, by writing it again as an extra file of its fragment.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use futures::TryStreamExt;
use lance_core::datatypes::Field as LanceField;
use lance_table::format::Fragment;

use super::commit::Edit;
use super::fit::fit;
use super::layout::{Layout, leaf_ids};
use super::reader::{Access, BATCH_BYTES, BATCH_ROWS, first_rows};
use super::store::{Litter, Store};
use super::write::{Columns, FileFormat, StagedFile, rewrite_file};
use super::{FragmentReader, Leaves, Reads, Table};
use crate::nd::{self, VALUES, type_name};
use crate::{Error, Result};

impl Table {
    /// Gives a variable a type to which its own casts safely. Only its values and its stats
    /// are written again. If it has that type already, no version is made.
    pub async fn widen(&mut self, variable: &str, to: &DataType) -> Result<()> {
        let mut edit = Edit::default();
        edit.widenings.push((variable.into(), to.clone()));
        self.commit("widen", &mut edit).await
    }

    /// Refuses a widening that would change a stored value of `variable`.
    pub(super) async fn check_exact(&self, variable: &str, columns: &Columns) -> Result<()> {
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

/// The error for values that lossless casting cannot keep.
pub(super) fn inexact(variable: &str, from: &DataType, to: &DataType) -> Error {
    Error::SchemaMismatch(format!(
        "variable '{variable}' would be stored as {}, which changes some {} values of this \
         dataset or of an earlier one, and lossless casting changes none; rename or drop the \
         variable before it is written",
        type_name(to),
        type_name(from)
    ))
}

/// Refuses a batch in which casting to the types of `columns` would change a variable's values.
pub(super) fn check_exact(batch: &RecordBatch, columns: &Columns) -> Result<()> {
    for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let values = column
            .as_struct_opt()
            .and_then(|parent| parent.column_by_name(VALUES));
        if let Some((values, to)) = values.zip(columns.value_type(field.name())) {
            let items = nd::used_items(values.as_list());
            if !nd::is_exact(&items, to) {
                return Err(inexact(field.name(), items.data_type(), to));
            }
        }
    }
    Ok(())
}

/// Writes the leaves whose type differs from the wanted one. It remembers its files, so that a
/// commit that has to start over does not write them again.
#[derive(Default)]
pub(crate) struct Rewriter(HashMap<(Vec<String>, SchemaRef), StagedFile>);

/// A fragment and the schema that its field ids belong to.
struct Source<'a> {
    store: &'a Store,
    layout: &'a Layout,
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
        columns: &Columns,
        exact: Option<&BooleanBuffer>,
        format: &FileFormat,
        litter: &Litter,
    ) -> Result<Option<StagedFile>> {
        let source = Source {
            store: table.store(),
            layout: table.layout(),
            fragment: table.fragment(index),
            exact,
        };
        self.rewrite(source, columns, format, litter).await
    }

    /// The extra file for a staged fragment, if it needs one.
    pub async fn staged(
        &mut self,
        store: &Store,
        file: &StagedFile,
        columns: &Columns,
        exact: bool,
        format: &FileFormat,
        litter: &Litter,
    ) -> Result<Option<StagedFile>> {
        if columns.holds_unchanged(&file.schema) {
            return Ok(None);
        }
        let (layout, fragment) = file.alone()?;
        let all_rows = BooleanBuffer::new_set(file.rows as usize);
        let source = Source {
            store,
            layout: &layout,
            fragment: &fragment,
            exact: exact.then_some(&all_rows),
        };
        self.rewrite(source, columns, format, litter).await
    }

    async fn rewrite(
        &mut self,
        source: Source<'_>,
        columns: &Columns,
        format: &FileFormat,
        litter: &Litter,
    ) -> Result<Option<StagedFile>> {
        let Source {
            store,
            layout,
            fragment,
            exact,
        } = source;
        let held: HashSet<_> = fragment
            .files
            .iter()
            .flat_map(|file| file.fields.iter())
            .collect();
        let mut leaves = Leaves::default();
        for (field, stored) in layout.schema.fields().iter().zip(&layout.stored.fields) {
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
        let wide = Arc::new(Schema::new(leaves.narrow(columns.fields())));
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
        let narrow = leaves.schema(&layout.schema);
        let access = Access {
            store,
            reads: &Reads::default(),
            is_thorough: true,
        };
        let reader = FragmentReader::open(access, layout, fragment, narrow).await?;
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
            widened.push(fit(&[batch], &wide, rows)?);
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
