//! Reads the values of whole rows with our page decoder, which is faster at them than Lance's.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, StructArray};
use arrow::datatypes::{Field, FieldRef};
use lance_core::datatypes::{Field as LanceField, Schema as LanceSchema};
use lance_file::reader::ReaderProjection;

use super::footer::Opened;
use super::page_decoder::{Coding, ListLeaf};
use crate::Result;
use crate::nd::{VALUES, cast_leaf};
use crate::table::schema::{leaf_ids, names};

/// The values of one variable in a data file.
pub(super) struct WholeValues {
    variable: String,
    field: FieldRef,
    leaf: ListLeaf,
}

impl WholeValues {
    /// The values in `projection` that our decoder can read, and the leaves that are left.
    pub fn split(file: &Opened, projection: &ReaderProjection) -> (Vec<Self>, ReaderProjection) {
        let (mut ours, mut fields, mut column_indices) = (Vec::new(), Vec::new(), Vec::new());
        let mut indices = projection.column_indices.iter().copied();
        for column in &projection.schema.fields {
            let mut own: Vec<_> = indices.by_ref().take(leaf_ids(column).len()).collect();
            let mut rest = column.clone();
            if let Some(values) = own
                .first()
                .and_then(|first| Self::open(file, column, *first))
            {
                ours.push(values);
                rest.children.remove(0);
                own.remove(0);
            }
            fields.extend((!own.is_empty()).then_some(rest));
            column_indices.extend(own);
        }
        let metadata = Default::default();
        let schema = Arc::new(LanceSchema { fields, metadata });
        (
            ours,
            ReaderProjection {
                schema,
                column_indices,
            },
        )
    }

    fn open(file: &Opened, column: &LanceField, first_leaf: u32) -> Option<Self> {
        let values = column.children.first();
        let values = values.filter(|it| it.name == VALUES && names::is_variable(&column.name))?;
        let leaf = ListLeaf::open(file, first_leaf, values.children.first()?.data_type())?;
        Some(Self {
            variable: column.name.clone(),
            field: Arc::new(Field::from(values)),
            leaf,
        })
    }

    /// The variable with just its values. `None` if that is left to Lance after all.
    pub async fn read(&self, rows: &[Range<u64>]) -> Result<Option<RecordBatch>> {
        let Some(lists) = self.leaf.read_rows(rows, Coding::TextOnly).await? else {
            return Ok(None);
        };
        let nulls = lists.nulls().cloned();
        let lists = cast_leaf(&(Arc::new(lists) as ArrayRef), self.field.data_type())?;
        let variable = StructArray::try_new(vec![self.field.clone()].into(), vec![lists], nulls)?;
        let column = (&self.variable, Arc::new(variable) as ArrayRef);
        Ok(Some(RecordBatch::try_from_iter([column])?))
    }
}
