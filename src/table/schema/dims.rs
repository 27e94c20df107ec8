//! The distinct lists of dimensions of each variable, known without reading the table.

use std::collections::HashMap;

use arrow::array::{Array, AsArray, RecordBatch};
use lance_core::datatypes::Field as LanceField;

use super::names;
use crate::nd::{DIM_NAMES, item_range};

/// In a variable's field metadata, as JSON. It covers every data file that we wrote.
const RECORD_KEY: &str = "lance_nd:dims";

/// By variable, in order of first appearance.
pub(crate) type DimensionLists = HashMap<String, Vec<Vec<String>>>;

pub(crate) fn add_missing(known: &mut Vec<Vec<String>>, lists: &[Vec<String>]) {
    for list in lists {
        if !known.contains(list) {
            known.push(list.clone());
        }
    }
}

/// Adds the lists in `batch` to `found`.
pub(crate) fn collect(batch: &RecordBatch, found: &mut DimensionLists) {
    for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let variable = column
            .as_struct_opt()
            .filter(|_| names::is_variable(field.name()));
        let Some(lists) = variable.and_then(|parent| parent.column_by_name(DIM_NAMES)) else {
            continue;
        };
        let lists = lists.as_list::<i32>();
        let dims = lists.values().as_string::<i32>();
        let known = found.entry(field.name().clone()).or_default();
        for row in (0..column.len()).filter(|&row| column.is_valid(row)) {
            let list = || item_range(lists, row).map(|index| dims.value(index));
            if !known.iter().rev().any(|known| list().eq(known)) {
                known.push(list().map(String::from).collect());
            }
        }
    }
}

/// The lists recorded on a stored variable.
pub(crate) fn recorded(column: &LanceField) -> Option<Vec<Vec<String>>> {
    serde_json::from_str(column.metadata.get(RECORD_KEY)?).ok()
}

/// Adds `lists` to the record of a stored variable. It changes only if the set grows.
pub(crate) fn record(column: &mut LanceField, lists: &[Vec<String>]) {
    let mut known = recorded(column).unwrap_or_default();
    let before = known.len();
    add_missing(&mut known, lists);
    if known.len() > before {
        let text = serde_json::json!(known).to_string();
        column.metadata.insert(RECORD_KEY.into(), text);
    }
}
