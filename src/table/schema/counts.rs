//! How many values each variable has in a data file, noted in the file's own schema.

use std::collections::HashMap;

use arrow::array::{Array, ArrayRef, AsArray};
use lance_core::datatypes::{Field as LanceField, Schema as LanceSchema};

use super::names::is_variable;
use super::table_schema::leaf_ids;
use crate::nd::broadcast::nan_to_null;
use crate::nd::{VALUES, used_items};

const PREFIX: &str = "lance_nd:counts:";

/// The elements of a variable in some rows.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ValueCounts {
    pub all: u64,
    /// Those that are null or NaN.
    pub missing: u64,
}

/// Notes the counts of `column`, if it is a variable. Its leaves start with the `first`th of the file.
pub(crate) fn note_counts(
    notes: &mut HashMap<String, String>,
    first: usize,
    column: &LanceField,
    mut arrays: impl Iterator<Item = ArrayRef>,
) {
    let position = column.children.iter().position(|it| it.name == VALUES);
    let Some(position) = position.filter(|_| is_variable(&column.name)) else {
        return;
    };
    let counts = arrays.try_fold(ValueCounts::default(), |counts, array| {
        let (parent, lists) = (array.as_struct(), array.as_struct().column(position));
        let lists = lists.as_list_opt::<i32>()?;
        let is_hidden = |row| parent.is_null(row) && lists.value_length(row) > 0;
        let items = nan_to_null(used_items(lists));
        (!(0..lists.len()).any(is_hidden)).then(|| ValueCounts {
            all: counts.all + items.len() as u64,
            missing: counts.missing + items.logical_null_count() as u64,
        })
    });
    let before = column.children[..position].iter().flat_map(leaf_ids);
    let key = format!("{PREFIX}{}", first + before.count());
    notes.extend(counts.map(|it| (key, format!("{} {}", it.all, it.missing))));
}

/// What [`note_counts`] has noted of the `leaf`th leaf.
pub(crate) fn noted_counts(file: &LanceSchema, leaf: u32) -> Option<ValueCounts> {
    let note = file.metadata.get(&format!("{PREFIX}{leaf}"))?;
    let (all, missing) = note.split_once(' ')?;
    let (all, missing) = (all.parse().ok()?, missing.parse().ok()?);
    (missing <= all).then_some(ValueCounts { all, missing })
}
