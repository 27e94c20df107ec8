//! The stats columns: the minimum and maximum of each variable in each dataset.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StructArray};
use arrow::datatypes::{Field, Fields};

use super::names;
use crate::Result;
use crate::nd::{self, VALUES};

fn children(variable: &Field) -> Option<Fields> {
    let value_type = nd::value_type(variable.data_type())?;
    let bound = |name| Field::new(name, value_type.clone(), true);
    (names::is_variable(variable.name()) && nd::has_bounds(value_type))
        .then(|| Fields::from(vec![bound("min"), bound("max")]))
}

/// The field of the stats for a column, if it is a variable of a type that has stats.
pub(crate) fn field(column: &Field) -> Option<Field> {
    let children = children(column)?;
    Some(Field::new_struct(
        names::stats_column(column.name()),
        children,
        true,
    ))
}

/// The stats for that field. They are null where the variable is absent.
pub(crate) fn compute(column: &Field, array: &ArrayRef) -> Result<Option<ArrayRef>> {
    let values = array
        .as_struct_opt()
        .and_then(|parent| parent.column_by_name(VALUES));
    let Some((children, values)) = children(column).zip(values) else {
        return Ok(None);
    };
    let (min, max) = nd::bounds(values.as_list())?;
    let stats = StructArray::try_new(children, vec![min, max], array.nulls().cloned())?;
    Ok(Some(Arc::new(stats)))
}
