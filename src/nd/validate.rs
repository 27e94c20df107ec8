//! Checks that Arrow data from outside follows the encoding.

use std::collections::{HashMap, HashSet};

use arrow::array::{Array, AsArray, ListArray, RecordBatch};
use arrow::datatypes::{Field, Fields};

use super::column::{Column, item_range};
use super::fields::{GLOBAL_ATTRS, check_extension, is_variable};
use crate::{Error, Result};

/// The most dimensions that a variable can have, as in NumPy.
pub(crate) const MAX_RANK: usize = 64;

/// Checks a variable or the global attributes: the layout, and in each row the dimensions
/// against the values.
pub(crate) fn validate_column(field: &Field, array: &dyn Array) -> Result<()> {
    check_extension(field)?;
    let name = field.name();
    let checked = match array.as_struct_opt() {
        Some(attrs) if name == GLOBAL_ATTRS => check_keys(attrs.fields()),
        None if name == GLOBAL_ATTRS => Err(Error::Format("expected a struct".into())),
        _ => check_variable(array),
    };
    checked.map_err(|error| error.about(format_args!("column '{name}'")))
}

/// Checks that in each row a dimension has one size, or else size 1. The variables of `batch`
/// have passed [`validate_column`].
pub(crate) fn validate_sizes(batch: &RecordBatch) -> Result<()> {
    let columns = batch.schema_ref().fields().iter().zip(batch.columns());
    let variables = columns.filter(|(field, _)| is_variable(field));
    let variables = variables.map(|(field, array)| Ok((field.name(), Column::new(array)?)));
    let variables = variables.collect::<Result<Vec<_>>>()?;
    let mut seen = HashMap::new();
    for row in 0..batch.num_rows() {
        seen.clear();
        for (variable, column) in variables.iter().filter(|(_, c)| c.is_present(row)) {
            let dims = column.names(row).zip(column.sizes(row));
            for (dim, size) in dims.filter(|(_, size)| **size != 1) {
                let (first, known) = *seen.entry(dim).or_insert((variable, size));
                if known != size {
                    return Err(Error::Format(format!(
                        "in one dataset, dimension '{dim}' has size {known} in variable \
                         '{first}', but size {size} in '{variable}'"
                    )));
                }
            }
        }
    }
    Ok(())
}

fn check_keys(attrs: &Fields) -> Result<()> {
    let mut seen = HashSet::with_capacity(attrs.len());
    match attrs.iter().find(|attr| !seen.insert(attr.name())) {
        Some(attr) => Err(Error::Format(format!(
            "attribute '{}' appears twice",
            attr.name()
        ))),
        None => Ok(()),
    }
}

fn check_variable(array: &dyn Array) -> Result<()> {
    let column = Column::new(array)?;
    if array.as_struct().num_columns() > 3 + usize::from(column.attrs.is_some()) {
        return Err(Error::Format(
            "an nd array has no children but values, dim_names, dim_sizes and attrs".into(),
        ));
    }
    if let Some(attrs) = column.attrs {
        check_keys(attrs.fields())?;
    }
    (0..array.len())
        .filter(|&row| column.is_present(row))
        .try_for_each(|row| {
            check_row(&column, row).map_err(|cause| Error::Format(format!("row {row}: {cause}")))
        })
}

fn has_null(list: &ListArray, row: usize) -> bool {
    let items = list.values().nulls().filter(|nulls| nulls.null_count() > 0);
    list.is_null(row) || items.is_some_and(|nulls| item_range(list, row).any(|i| nulls.is_null(i)))
}

fn check_row(column: &Column, row: usize) -> Result<(), String> {
    if column.values.is_null(row) {
        return Err("the list of values is null".into());
    }
    if has_null(column.dim_names, row) || has_null(column.dim_sizes, row) {
        return Err("a dimension has a null name or size".into());
    }
    let (names, sizes) = (column.names(row), column.sizes(row));
    if names.len() != sizes.len() {
        return Err(format!(
            "{} dimension names, but {} sizes",
            names.len(),
            sizes.len()
        ));
    }
    if sizes.len() > MAX_RANK {
        return Err(format!(
            "{} dimensions, but the limit is {MAX_RANK}",
            sizes.len()
        ));
    }
    for (axis, name) in names.clone().enumerate() {
        if name.is_empty() {
            return Err("a dimension has an empty name".into());
        }
        if names.clone().take(axis).any(|earlier| earlier == name) {
            return Err(format!("dimension '{name}' appears twice"));
        }
    }
    let cells = sizes
        .iter()
        .fold(1_u64, |cells, &size| cells.saturating_mul(size.into()));
    let values = item_range(column.values, row).len();
    if cells != values as u64 {
        return Err(format!(
            "the sizes {sizes:?} do not match the {values} values"
        ));
    }
    Ok(())
}
