//! Takes variables out of a table.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{FieldRef, Schema};
use async_trait::async_trait;

use super::patch::{Job, Patches, Rows, apply, columns_of, planned};
use crate::nd::convert::Amended;
use crate::nd::{DIM_NAMES, batch_of, item_range};
use crate::table::commit::{Change, Planned};
use crate::table::handle::Table;
use crate::table::schema::{Leaves, names};
use crate::table::store::Litter;
use crate::table::write::{FileFormat, NextSchema, rewrite_file};
use crate::{Error, Result};

impl Table {
    /// Removes variables from all datasets of the latest version, and returns the number of rows
    /// that had any. Their values take room until a [rewrite](Self::rewrite) and a clean-up.
    pub async fn drop_variables(&mut self, variables: &[String]) -> Result<u64> {
        let mut edit = DropVariables {
            variables,
            patches: Patches::default(),
            touched: 0,
        };
        self.commit("drop_variables", &mut edit).await?;
        Ok(edit.touched)
    }
}

struct DropVariables<'a> {
    variables: &'a [String],
    patches: Patches,
    touched: u64,
}

#[async_trait]
impl Change for DropVariables<'_> {
    async fn plan(&mut self, latest: &Table, litter: &Litter) -> Result<Option<Planned>> {
        self.touched = 0;
        let columns = self.variables.iter().map(|it| columns_of(latest, it));
        let columns = columns.collect::<Result<Vec<_>>>()?.concat();
        if columns.is_empty() {
            return Ok(None);
        }
        let mut schema = NextSchema::of(latest);
        schema.remove(&columns);
        let edit = |rows: &mut Rows, _: &[FieldRef]| edit(rows, &columns);
        let mut fragments = Vec::new();
        for index in 0..latest.num_fragments() {
            let mut fragment = latest.fragment(index).clone();
            if schema.retire(&mut fragment) {
                let mut reads = Leaves::default();
                let variables = latest.fragment_variables(index);
                (variables.iter()).for_each(|it| reads.add(&[it, DIM_NAMES]));
                let job = Job {
                    fragment: index,
                    chosen: latest.live_rows(index).await?,
                    reads,
                    writes: Vec::new(),
                    edit: &edit,
                };
                let (mut file, touched) = self.patches.write(latest, job, litter).await?;
                let mut ids = fragment.files.iter().flat_map(|it| it.fields.iter());
                if file.is_none() && ids.all(|id| *id < 0) {
                    // A fragment needs a file, and one without columns gets the placeholder.
                    let (none, rows) = (Arc::new(Schema::empty()), latest.fragments()[index].rows);
                    let batches = vec![batch_of(none.clone(), Vec::new(), rows as usize)?];
                    let format = FileFormat::for_table(latest, HashMap::new());
                    let empty = rewrite_file(latest.store(), &format, none, batches, litter);
                    file = Some(empty.await?);
                }
                (file.iter()).try_for_each(|file| apply(&mut schema, &mut fragment, file))?;
                self.touched += touched;
            }
            fragments.push(fragment);
        }
        if schema.stored.fields.is_empty() {
            return Err(Error::InvalidArgument(format!(
                "table '{}' has no datasets, and would have no column either; overwrite it",
                latest.location()
            )));
        }
        Ok(Some(planned(schema, fragments)))
    }
}

fn edit(rows: &mut Rows, dropped: &[String]) -> Result<Vec<ArrayRef>> {
    let fields = rows.stored.schema_ref().fields().iter();
    let variables =
        (fields.zip(rows.stored.columns())).filter(|it| names::is_variable(it.0.name()));
    let (going, staying): (Vec<_>, Vec<_>) =
        variables.partition(|it| dropped.contains(it.0.name()));
    let has_any = |row| going.iter().any(|(_, it)| it.is_valid(row));
    rows.touched = &rows.touched & &BooleanBuffer::collect_bool(rows.live.len(), has_any);
    for row in rows.touched.set_indices() {
        let Some(mut record) = Amended::of(rows.records[row].as_deref())? else {
            continue;
        };
        let mut dims = HashSet::new();
        for (_, variable) in staying.iter().filter(|(_, it)| it.is_valid(row)) {
            let lists = variable.as_struct()[DIM_NAMES].as_list::<i32>();
            let names = lists.values().as_string::<i32>();
            dims.extend(item_range(lists, row).map(|at| names.value(at)));
        }
        record.drop_columns(dropped, &dims);
        rows.records[row] = Some(record.to_bytes()?);
    }
    Ok(Vec::new())
}
