//! Sets and removes attributes.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Scalar, StructArray, new_null_array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::kernels::zip::zip;
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema};
use async_trait::async_trait;

use super::patch::{Job, Patches, Rows, apply, columns_of, planned};
use crate::nd::convert::{Amended, AttrChange};
use crate::nd::{
    self, ATTRS, Casting, DIM_SIZES, GLOBAL_ATTRS, Numeral, cast_leaf, item_type, type_name,
};
use crate::table::commit::{Change, Planned};
use crate::table::handle::Table;
use crate::table::ops::choose::Selector;
use crate::table::schema::{ColumnMarks, Leaves, MergedSchema, agreed, attrs_of, storable_type};
use crate::table::store::Litter;
use crate::table::write::{FileFormat, NextSchema};
use crate::{Error, Result};

impl Table {
    /// Changes the attributes of `variable`, or else the global ones, in the chosen datasets of the
    /// latest version. Returns the number of their rows; where there is none, no version is made.
    pub(crate) async fn set_attrs(
        &mut self,
        variable: Option<String>,
        changes: Vec<AttrChange>,
        selector: Selector,
    ) -> Result<u64> {
        let mut edit = SetAttrs {
            variable,
            changes,
            selector,
            patches: Patches::default(),
            touched: 0,
        };
        self.commit("set_attrs", &mut edit).await?;
        Ok(edit.touched)
    }
}

struct SetAttrs {
    variable: Option<String>,
    changes: Vec<AttrChange>,
    selector: Selector,
    patches: Patches,
    touched: u64,
}

#[async_trait]
impl Change for SetAttrs {
    async fn plan(&mut self, latest: &Table, litter: &Litter) -> Result<Option<Planned>> {
        self.touched = 0;
        let targets = match &self.variable {
            Some(variable) => columns_of(latest, variable)?,
            None => vec![GLOBAL_ATTRS.into()],
        };
        if self.changes.is_empty() {
            return Ok(None);
        }
        let mut columns = MergedSchema::of(latest.table_schema());
        for target in &targets {
            make_room(&mut columns, target, &self.changes)?;
        }
        let format = FileFormat::for_table(latest, HashMap::new());
        let mut schema = NextSchema::of(latest);
        schema.grow(&columns, |name| format.options(name))?;

        let changes = &self.changes;
        for AttrChange { key, shown, .. } in changes {
            let in_all = shown.as_ref().filter(|_| self.selector.is_none());
            let checksum = in_all.and_then(|it| agreed::checksum(it).ok());
            (self.variable.iter().flat_map(|_| &targets))
                .for_each(|it| schema.set_agreed(it, key, checksum));
        }
        let edit = |rows: &mut Rows, writes: &[FieldRef]| edit(rows, writes, &targets, changes);
        let mut fragments = Vec::new();
        for (index, chosen) in (0..).zip(latest.select_whole(&self.selector).await?) {
            let mut fragment = latest.fragment(index).clone();
            let is_retyped = schema.retire(&mut fragment);
            let is_held = |it: &&String| *it == GLOBAL_ATTRS || latest.fragment_has(index, it);
            let held: Vec<_> = targets.iter().filter(is_held).collect();
            if is_retyped || (chosen.count_set_bits() > 0 && !held.is_empty()) {
                // Each file must agree on which rows have any, so all attributes move together.
                let (mut reads, mut writes) = (Leaves::default(), Leaves::default());
                for column in held {
                    reads.add(&[column, DIM_SIZES]);
                    let changed = changes.iter().map(|it| it.key.clone());
                    for key in latest.held_attrs(index, column).into_iter().chain(changed) {
                        let path = match column == GLOBAL_ATTRS {
                            true => vec![GLOBAL_ATTRS, &key],
                            false => vec![column, ATTRS, &key],
                        };
                        reads.add(&path);
                        writes.add(&path);
                    }
                }
                let job = Job {
                    fragment: index,
                    chosen,
                    reads,
                    writes: writes.select(columns.fields()).to_vec(),
                    edit: &edit,
                };
                let (file, touched) = self.patches.write(latest, job, litter).await?;
                if let Some(file) = file.filter(|_| is_retyped || touched > 0) {
                    apply(&mut schema, &mut fragment, &file)?;
                }
                self.touched += touched;
            }
            fragments.push(fragment);
        }
        Ok((self.touched > 0).then(|| planned(schema, fragments)))
    }
}

/// Gives `column` attributes that hold the new values, as a lossless write would.
fn make_room(columns: &mut MergedSchema, column: &str, changes: &[AttrChange]) -> Result<()> {
    let mut of_times = changes
        .iter()
        .filter(|it| it.is_about_times() && it.shown.is_some());
    if let Some(change) = of_times.next()
        && columns
            .value_type(column)
            .is_some_and(DataType::is_temporal)
    {
        return Err(change.was_applied(column));
    }
    let stored = columns.get(column).map(|it| attrs_of(it));
    let (mut attrs, mut marks) = (Vec::new(), ColumnMarks::new());
    for AttrChange { key, shown, .. } in changes {
        let Some(shown) = shown else { continue };
        attrs.push(Field::new(key, storable_type(shown.data_type())?, true));
        let stored = stored.as_ref().and_then(|it| it.find(key));
        if stored.is_some_and(|(_, it)| item_type(it.data_type()).is_numeric())
            && let Some(numeral) = Numeral::of_attribute(key, shown)
        {
            let marks = marks.entry(column.into()).or_default();
            marks.numerals.insert(key.clone(), numeral);
        }
    }
    let field = match columns.value_type(column) {
        _ if attrs.is_empty() => return Ok(()),
        Some(values) => nd::variable_field(column, values.clone(), attrs.into()),
        None => nd::global_attrs_field(attrs.into()),
    };
    columns.absorb(&Schema::new(vec![field]), &marks, Casting::Lossless)
}

/// Changes the records of `rows`, and gives the columns `writes`.
fn edit(
    rows: &mut Rows,
    writes: &[FieldRef],
    targets: &[String],
    changes: &[AttrChange],
) -> Result<Vec<ArrayRef>> {
    let count = rows.stored.num_rows();
    let has = |column: &str, row| match rows.stored.column_by_name(column) {
        _ if column == GLOBAL_ATTRS => true,
        found => found.is_some_and(|it| it.is_valid(row)),
    };
    let has_any = BooleanBuffer::collect_bool(count, |row| targets.iter().any(|it| has(it, row)));
    rows.touched = &rows.touched & &has_any;
    for row in rows.touched.set_indices() {
        let Some(mut record) = Amended::of(rows.records[row].as_deref())? else {
            continue;
        };
        for column in targets.iter().filter(|it| has(it, row)) {
            for change in changes {
                match column == GLOBAL_ATTRS {
                    true => record.set_global_attr(change),
                    false => record.set_attr(column, change)?,
                }
            }
        }
        rows.records[row] = Some(record.to_bytes()?);
    }
    (writes
        .iter()
        .map(|field| edited_column(rows, field, changes)))
    .collect()
}

fn edited_column(rows: &Rows, field: &Field, changes: &[AttrChange]) -> Result<ArrayRef> {
    let (count, wanted) = (rows.stored.num_rows(), attrs_of(field));
    let stored = rows.stored.column_by_name(field.name());
    let (stored, present) = match stored.map(ArrayRef::as_struct) {
        Some(variable) if field.name() != GLOBAL_ATTRS => {
            let attrs = variable.column_by_name(ATTRS).map(ArrayRef::as_struct);
            (attrs, variable.nulls())
        }
        global => (global, None),
    };
    let touched = present.map_or(rows.touched.clone(), |it| &rows.touched & it.inner());
    let mut arrays = Vec::new();
    for attr in &wanted {
        let (key, to) = (attr.name(), attr.data_type());
        let change = changes.iter().rfind(|it| it.key == *key);
        let mut values = new_null_array(to, count);
        if let Some(old) = stored.and_then(|it| it.column_by_name(key)) {
            let stays =
                |row: &usize| old.is_valid(*row) && (change.is_none() || !touched.value(*row));
            let holders = rows.live.set_indices().filter(stays);
            values = converted(rows, attr, old, holders.map(|row| (row, row)))?;
        }
        if let Some(change) = change {
            let mut new = new_null_array(to, 1);
            if let Some(shown) = &change.shown {
                new = converted(rows, attr, shown, touched.set_indices().map(|row| (row, 0)))?;
            }
            values = zip(
                &BooleanArray::from(touched.clone()),
                &Scalar::new(new),
                &values,
            )?;
        }
        arrays.push(values);
    }
    if field.name() == GLOBAL_ATTRS {
        let has_any = |row| arrays.iter().any(|it| it.is_valid(row));
        let nulls = NullBuffer::new(BooleanBuffer::collect_bool(count, has_any));
        return Ok(Arc::new(StructArray::try_new(wanted, arrays, Some(nulls))?));
    }
    let attrs = StructArray::try_new(wanted, arrays, present.cloned())?;
    let children = match field.data_type() {
        DataType::Struct(children) => children.clone(),
        _ => Fields::empty(),
    };
    let variable = StructArray::try_new(children, vec![Arc::new(attrs)], present.cloned())?;
    Ok(Arc::new(variable))
}

/// `values` in the type of `attr`. `holders` are the rows that have one of them, each with its
/// place. Only a row with a record can do without its column giving that value back.
fn converted(
    rows: &Rows,
    attr: &Field,
    values: &ArrayRef,
    holders: impl Iterator<Item = (usize, usize)>,
) -> Result<ArrayRef> {
    let (from, to) = (values.data_type(), attr.data_type());
    let converted = cast_leaf(values, to)?;
    let kind = |it: &DataType| (it.is_nested(), item_type(it).is_string());
    let comes_back = |at| {
        let back = cast_leaf(&converted.slice(at, 1), from);
        kind(from) == kind(to) && back.is_ok_and(|it| it.as_ref() == values.slice(at, 1).as_ref())
    };
    for (row, at) in holders.take_while(|_| from != to) {
        if !comes_back(at) && Amended::of(rows.records[row].as_deref())?.is_none() {
            return Err(Error::SchemaMismatch(format!(
                "the attribute '{}' would have to change from {} to {} in a dataset that was not \
                 written with casting='lossless'; give a value of the table's type, or use \
                 another name",
                attr.name(),
                type_name(from),
                type_name(to)
            )));
        }
    }
    Ok(converted)
}
