//! The attributes of a variable on which all datasets agree.

use std::sync::PoisonError;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array, make_comparator};
use arrow::compute::{SortOptions, take};
use futures::TryStreamExt;

use crate::Result;
use crate::nd::convert::Amended;
use crate::nd::row::Attributes;
use crate::nd::{self, ATTRS, DIM_SIZES, item_type};
use crate::table::handle::Table;
use crate::table::schema::Leaves;
use crate::table::schema::names::RESTORE;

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
    /// Those that have one value in all the datasets that have `variable`. Limits in the units of
    /// packed values are left out, as they do not describe the stored ones.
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
        let mut attrs = attrs.unwrap_or_default();
        let is_whole = |key: &&str| {
            attrs
                .get(key)
                .is_some_and(|it| item_type(it.data_type()).is_integer())
        };
        let limits = Vec::from_iter(
            ["valid_range", "valid_min", "valid_max"]
                .into_iter()
                .filter(is_whole),
        );
        if !limits.is_empty() && self.was_packed(variable).await? {
            for key in limits {
                attrs.remove(key);
            }
        }
        known().insert(variable.into(), attrs.clone());
        Ok(attrs)
    }

    /// Of the first dataset that has `variable`.
    async fn was_packed(&self, variable: &str) -> Result<bool> {
        let mut leaves = Leaves::default();
        leaves.add(&[variable, DIM_SIZES]);
        leaves.add(&[RESTORE]);
        let has_both = |index: &usize| {
            [variable, RESTORE]
                .iter()
                .all(|it| self.fragment_has(*index, it))
        };
        for fragment in (0..self.num_fragments()).filter(has_both) {
            let mut batches = self
                .read_live(fragment, leaves.schema(&self.schema()))
                .await?;
            while let Some(batch) = batches.try_next().await? {
                let mut records = batch[RESTORE].as_binary::<i32>().iter().enumerate();
                if let Some((_, record)) = records.find(|(row, _)| batch[variable].is_valid(*row)) {
                    return Ok(Amended::of(record)?.is_some_and(|it| it.was_packed(variable)));
                }
            }
        }
        Ok(false)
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
