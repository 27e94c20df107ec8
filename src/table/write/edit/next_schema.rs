//! The schema of the next version, and the field ids that staged files get in it.

use std::collections::{HashMap, HashSet};

use arrow::datatypes::{DataType, Field};
use lance_core::datatypes::{Field as LanceField, Schema as LanceSchema};
use lance_table::format::{DataFile, Fragment};

use crate::Result;
use crate::nd::{self, ATTRS};
use crate::table::handle::Table;
use crate::table::schema::{
    ColumnOptions, Marks, MergedSchema, Settings, agreed, assign_ids, dims, leaf_ids, names,
    new_column, plain_type, stats,
};
use crate::table::write::file::StagedFile;

/// Lance's mark for a column of a data file that belongs to no field.
const UNUSED: i32 = -2;

/// A Lance schema that grows and widens, keeping the ids of all that stays.
pub(crate) struct NextSchema {
    pub stored: LanceSchema,
    positions: HashMap<String, usize>,
    stats: bool,
    next_id: i32,
    /// The leaves that are dropped, or that a wider one has replaced.
    retired: HashSet<i32>,
    /// The columns that no row has so far.
    unused: HashSet<String>,
}

impl NextSchema {
    pub fn of(table: &Table) -> Self {
        let table_schema = table.table_schema();
        let names = table_schema
            .arrow
            .fields()
            .iter()
            .map(|field| field.name().clone());
        Self {
            stored: table_schema.stored.clone(),
            positions: names.zip(0..).collect(),
            stats: table.has_stats(),
            next_id: table.snapshot.manifest().max_field_id() + 1,
            retired: HashSet::new(),
            unused: HashSet::new(),
        }
    }

    /// A schema without columns, for a table that replaces `replaced`.
    pub fn empty(settings: &Settings, replaced: Option<&Table>) -> Self {
        Self {
            stored: settings.empty_schema(),
            positions: HashMap::new(),
            stats: settings.stats,
            next_id: replaced.map_or(0, |table| table.snapshot.manifest().max_field_id() + 1),
            retired: HashSet::new(),
            unused: HashSet::new(),
        }
    }

    /// Whether some leaf has gone, or its type has changed.
    pub fn is_widened(&self) -> bool {
        !self.retired.is_empty()
    }

    /// Makes the schema hold `columns` and their stats. `options` are those of a new column.
    pub fn grow(
        &mut self,
        columns: &MergedSchema,
        options: impl Fn(&str) -> ColumnOptions,
    ) -> Result<()> {
        for column in columns.fields() {
            let stats = stats::field(column).filter(|_| self.stats);
            for field in std::iter::once(column.as_ref()).chain(&stats) {
                self.grow_column(field, &options)?;
            }
            let stored = &mut self.stored.fields[self.positions[column.name()]];
            Marks::record(columns.marks().get(column.name()), stored);
        }
        Ok(())
    }

    /// Adds the hidden columns that `file` may be the first to have, although its rows are not new.
    pub fn grow_own_columns(&mut self, file: &StagedFile) -> Result<()> {
        let own = [names::PLACEHOLDER, names::REVISION].map(|it| file.schema.fields().find(it));
        let mut own = own.into_iter().flatten();
        own.try_for_each(|(_, field)| self.grow_column(field, |_| ColumnOptions::default()))
    }

    /// For a version that keeps none of the present files.
    pub fn forget_rows(&mut self) {
        self.unused.extend(self.positions.keys().cloned());
    }

    /// Records that an edit has given an attribute of `variable` the value with this checksum in all
    /// rows, or else that they may differ in it.
    pub fn set_agreed(&mut self, variable: &str, key: &str, checksum: Option<u32>) {
        if let Some(&position) = self.positions.get(variable) {
            let column = &mut self.stored.fields[position];
            let mut record = agreed::recorded(column);
            record.remove(key);
            record.extend(checksum.map(|it| (key.into(), it)));
            agreed::record(column, &record);
        }
    }

    /// Takes out these variables and their stats.
    pub fn remove(&mut self, variables: &[String]) {
        let stats: Vec<_> = variables.iter().map(|it| names::stats_column(it)).collect();
        for column in variables.iter().chain(&stats) {
            if let Some(position) = self.positions.remove(column) {
                self.retired
                    .extend(leaf_ids(&self.stored.fields.remove(position)));
                let later = self.positions.values_mut().filter(|it| **it > position);
                later.for_each(|it| *it -= 1);
            }
        }
    }

    fn grow_column(
        &mut self,
        field: &Field,
        options: impl Fn(&str) -> ColumnOptions,
    ) -> Result<()> {
        let Some(&position) = self.positions.get(field.name()) else {
            let mut column = new_column(field, &options(field.name()))?;
            assign_ids(&mut column, -1, &mut self.next_id);
            self.positions
                .insert(field.name().clone(), self.stored.fields.len());
            self.stored.fields.push(column);
            self.unused.insert(field.name().clone());
            return Ok(());
        };
        let column = &mut self.stored.fields[position];
        let options = ColumnOptions::of(column);
        grow_children(
            column,
            field,
            &options,
            &mut self.next_id,
            &mut self.retired,
        )
    }

    /// Takes the retired leaves out of a fragment's files, and tells whether it had any.
    pub fn retire(&self, fragment: &mut Fragment) -> bool {
        self.is_widened() && take_out(&mut fragment.files, &self.retired)
    }

    /// The files of a new fragment. A leaf in a later one takes the place of that in an earlier.
    pub fn adopt_all<'a>(&mut self, staged: impl Iterator<Item = &'a StagedFile>) -> Vec<DataFile> {
        let mut files = Vec::new();
        staged.for_each(|file| self.overlay(&mut files, file));
        files
    }

    /// Adds one such later file.
    pub fn overlay(&mut self, files: &mut Vec<DataFile>, staged: &StagedFile) {
        let file = self.adopt(staged);
        take_out(files, &file.fields.iter().copied().collect());
        files.push(file);
    }

    /// Maps the leaves of a staged file by path and type, and records what it holds. The ids
    /// that it was written with mean nothing here: another writer may have taken them.
    pub fn adopt(&mut self, staged: &StagedFile) -> DataFile {
        let mut ids = Vec::new();
        for field in staged.schema.fields() {
            let position = self.positions.get(field.name());
            let column = position.map(|&position| &mut self.stored.fields[position]);
            map_leaves(field, column.as_deref(), &mut ids);
            if let Some((column, lists)) = column.zip(staged.dims.get(field.name())) {
                dims::record(column, lists);
                if let Some(mut own) = staged.agreed.get(field.name()).cloned() {
                    if !self.unused.remove(field.name()) {
                        let others = agreed::recorded(column);
                        own.retain(|key, checksum| others.get(key) == Some(checksum));
                    }
                    agreed::record(column, &own);
                }
                if let Some(attrs) = column.child_mut(ATTRS) {
                    // The file is older than the variable's first attribute: see `grow_children`.
                    attrs.nullable |= nd::attr_fields(field.data_type()).is_empty();
                }
            }
        }
        staged.data_file(ids)
    }
}

/// Tells whether `files` had any of these leaves.
fn take_out(files: &mut [DataFile], leaves: &HashSet<i32>) -> bool {
    let mut had_any = false;
    for file in files {
        let keep = |id: &i32| if leaves.contains(id) { UNUSED } else { *id };
        had_any |= file.fields.iter().any(|id| leaves.contains(id));
        file.fields = file.fields.iter().map(keep).collect();
    }
    had_any
}

fn has_type(stored: &LanceField, field: &Field) -> bool {
    plain_type(&stored.data_type()) == plain_type(field.data_type())
}

fn grow_children(
    stored: &mut LanceField,
    field: &Field,
    options: &ColumnOptions,
    next_id: &mut i32,
    retired: &mut HashSet<i32>,
) -> Result<()> {
    let DataType::Struct(children) = field.data_type() else {
        return Ok(());
    };
    for child in children {
        let position = stored
            .children
            .iter()
            .position(|old| old.name == *child.name());
        match position.map(|position| &mut stored.children[position]) {
            Some(old) if matches!(child.data_type(), DataType::Struct(_)) => {
                grow_children(old, child, options, next_id, retired)?;
            }
            Some(old) if has_type(old, child) => {}
            old => {
                let mut new = LanceField::try_from(child.as_ref())?;
                options.apply(&mut new, false);
                // Lance reads a child that older files lack as null, and panics if it may not be.
                new.nullable |= old.is_none();
                assign_ids(&mut new, stored.id, next_id);
                match old {
                    Some(old) => retired.extend(leaf_ids(&std::mem::replace(old, new))),
                    None => stored.children.push(new),
                }
            }
        }
    }
    Ok(())
}

fn map_leaves(field: &Field, stored: Option<&LanceField>, ids: &mut Vec<i32>) {
    match (field.data_type(), stored) {
        (DataType::Struct(children), _) => {
            for child in children {
                map_leaves(
                    child,
                    stored.and_then(|parent| parent.child(child.name())),
                    ids,
                );
            }
        }
        (_, Some(stored)) if has_type(stored, field) => ids.extend(leaf_ids(stored)),
        _ => ids.push(UNUSED),
    }
}
