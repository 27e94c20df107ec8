//! From Arrow batches to one value per row. Values are not copied.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StructArray, new_null_array};
use arrow::buffer::NullBuffer;
use arrow::datatypes::Field;

use super::array::{Dimension, NdArray};
use super::attributes::Attributes;
use super::record_batch::NdRecordBatch;
use crate::nd::column::Column;
use crate::nd::fields::{GLOBAL_ATTRS, is_variable, value_type};
use crate::nd::validate::validate_column;
use crate::{Error, Result};

/// What a null in a variable's column stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NullRow {
    /// The dataset lacks the variable, as in a table.
    Absent,
    /// A scalar whose value is missing, as in bare nd-arrow data.
    MissingScalar,
}

/// The array in each row of a variable's column, or `None` for a null row.
pub fn decode_column(field: &Field, array: &dyn Array) -> Result<Vec<Option<NdArray>>> {
    validate_column(field, array)?;
    let column = Column::new(array)?;
    let attrs = AttributeColumns::new(column.attrs);
    (0..array.len())
        .map(|row| {
            if !column.is_present(row) {
                return Ok(None);
            }
            let dims = column.names(row).zip(column.sizes(row));
            let dims = dims.map(|(name, &size)| Dimension {
                name: name.into(),
                size,
            });
            NdArray::try_new(column.values.value(row), dims.collect(), attrs.row(row)).map(Some)
        })
        .collect()
}

/// The dataset in each row of `batch`.
///
/// Bare data must mark its variables. A query can lose the mark, so with [`NullRow::Absent`] the
/// layout is enough.
pub fn decode_batch(batch: &RecordBatch, null_row: NullRow) -> Result<Vec<NdRecordBatch>> {
    let mut variables = vec![Vec::new(); batch.num_rows()];
    let mut global_attrs = None;
    for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        if field.name() == GLOBAL_ATTRS {
            validate_column(field, array)?;
            if global_attrs.replace(array.as_struct()).is_some() {
                return Err(Error::Format(format!("'{GLOBAL_ATTRS}' appears twice")));
            }
            continue;
        }
        let item = value_type(field.data_type())
            .filter(|_| null_row == NullRow::Absent || is_variable(field))
            .ok_or_else(|| {
                Error::Format(format!("column '{}' is not an nd array", field.name()))
            })?;
        let name: Arc<str> = field.name().as_str().into();
        for (row, array) in variables.iter_mut().zip(decode_column(field, array)?) {
            let array = match (array, null_row) {
                (Some(array), _) => array,
                (None, NullRow::Absent) => continue,
                (None, NullRow::MissingScalar) => {
                    NdArray::try_new(new_null_array(item, 1), Vec::new(), Attributes::default())?
                }
            };
            row.push((name.clone(), array));
        }
    }
    let global_attrs = AttributeColumns::new(global_attrs);
    let origin = (null_row == NullRow::MissingScalar).then(|| batch.schema());
    let rows = variables.into_iter().enumerate();
    rows.map(|(row, variables)| {
        let mut dataset = NdRecordBatch::try_new(variables, global_attrs.row(row), None)
            .map_err(|error| Error::Format(format!("row {row}: {error}")))?;
        dataset.origin.clone_from(&origin);
        Ok(dataset)
    })
    .collect()
}

/// The children of an attribute struct, each with the rows that lack it.
pub(crate) struct AttributeColumns<'a>(Vec<(Arc<str>, &'a ArrayRef, Option<NullBuffer>)>);

impl<'a> AttributeColumns<'a> {
    pub fn new(attrs: Option<&'a StructArray>) -> Self {
        let children = attrs.into_iter().flat_map(|attrs| {
            let children = attrs.fields().iter().zip(attrs.columns());
            children.map(|(field, child)| {
                let nulls = NullBuffer::union(attrs.nulls(), child.logical_nulls().as_ref());
                (field.name().as_str().into(), child, nulls)
            })
        });
        Self(children.collect())
    }

    pub fn row(&self, row: usize) -> Attributes {
        let present = self
            .0
            .iter()
            .filter(|(_, _, nulls)| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)));
        let entries = present.map(|(key, child, _)| (key.clone(), child.slice(row, 1)));
        Attributes::from_entries(entries.collect())
    }
}
