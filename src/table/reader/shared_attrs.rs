//! The attributes of a variable on which all datasets agree.

use std::sync::PoisonError;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array, make_comparator};
use arrow::compute::{SortOptions, take};
use futures::TryStreamExt;

use crate::Result;
use crate::nd::row::Attributes;
use crate::nd::{self, ATTRS, DIM_SIZES};
use crate::table::handle::Table;
use crate::table::schema::Leaves;

/// What some datasets agree on. `None` if there are none.
type Shared = Option<Attributes>;

/// What both have with the same value.
pub(crate) fn common_attrs(one: Shared, other: Shared) -> Shared {
    let (Some(one), Some(other)) = (&one, &other) else {
        return one.or(other);
    };
    let mut common = one.clone();
    for (key, _) in one.iter().filter(|(key, it)| other.get(key) != Some(it)) {
        common.remove(key);
    }
    Some(common)
}

impl Table {
    /// Those that have one value in all the datasets that have `variable`.
    pub(crate) async fn shared_attrs(&self, variable: &str) -> Result<Attributes> {
        let known = || (self.snapshot.shared_attrs.lock()).unwrap_or_else(PoisonError::into_inner);
        if let Some(attrs) = known().get(variable) {
            return Ok(attrs.clone());
        }
        let field = self.field(variable);
        if field.is_none_or(|it| nd::attr_fields(it.data_type()).is_empty()) {
            return Ok(Attributes::default());
        }
        let found = self.for_each_fragment(8, |index| self.shared_in(index, variable));
        let attrs = found.await?.into_iter().fold(None, common_attrs);
        let attrs = attrs.unwrap_or_default();
        known().insert(variable.into(), attrs.clone());
        Ok(attrs)
    }

    async fn shared_in(&self, fragment: usize, variable: &str) -> Result<Shared> {
        if !self.fragment_has(fragment, variable) {
            return Ok(None);
        }
        let mut leaves = Leaves::default();
        let held = self.held_attrs(fragment, variable);
        (held.iter()).for_each(|key| leaves.add(&[variable, ATTRS, key]));
        if held.is_empty() {
            leaves.add(&[variable, DIM_SIZES]);
        }
        let (schema, mut shared) = (leaves.schema(&self.schema()), None);
        let mut batches = self.read_live(fragment, schema).await?;
        while let Some(batch) = batches.try_next().await? {
            shared = common_attrs(shared, shared_by_rows(&batch)?);
        }
        Ok(shared)
    }
}

fn shared_by_rows(batch: &RecordBatch) -> Result<Shared> {
    let variable = batch.column(0).as_struct();
    let rows = || (0..variable.len()).filter(|row| variable.is_valid(*row));
    let Some(first) = rows().next() else {
        return Ok(None);
    };
    let mut shared = Attributes::default();
    for attrs in variable
        .column_by_name(ATTRS)
        .map(ArrayRef::as_struct)
        .iter()
    {
        for (field, values) in attrs.fields().iter().zip(attrs.columns()) {
            let order = make_comparator(values, values, SortOptions::default())?;
            if values.logical_null_count() < values.len()
                && values.is_valid(first)
                && rows().all(|row| order(first, row).is_eq())
            {
                // A slice would keep the batch in memory.
                let value = take(values, &UInt32Array::from(vec![first as u32]), None)?;
                shared.set(field.name(), value)?;
            }
        }
    }
    Ok(Some(shared))
}
