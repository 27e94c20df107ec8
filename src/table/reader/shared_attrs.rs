//! The attributes of a variable on which all datasets agree.
//!
//! They are among those of its first dataset. The manifest proves most of them, and the others are
//! read until two datasets differ.

use std::collections::HashMap;
use std::sync::PoisonError;

use arrow::array::{Array, AsArray, UInt32Array};
use arrow::compute::take;
use futures::TryStreamExt;
use futures::future::try_join_all;

use super::ranges::{BATCH_BYTES, ranges};
use super::reads::Reads;
use crate::Result;
use crate::nd::convert::Amended;
use crate::nd::row::Attributes;
use crate::nd::{self, ATTRS, DIM_SIZES, item_type};
use crate::table::handle::Table;
use crate::table::schema::names::RESTORE;
use crate::table::schema::{Leaves, agreed};
use crate::table::store::FileChecksums;

/// The rows that are read at once in the search for a variable's first dataset.
const FIRST_ROWS: usize = 256;

/// They are in the units of the packed values, if there were any and they are integers.
const LIMITS: [&str; 3] = ["valid_range", "valid_min", "valid_max"];

type ByVariable = HashMap<String, Attributes>;

/// Leaves in `attrs` what `other` has with the same value.
pub(crate) fn keep_common(attrs: &mut Attributes, other: &Attributes) {
    attrs.retain(|key, value| other.get(key) == Some(value));
}

impl Table {
    /// For each of `variables`, the attributes that have one value in all the datasets that have
    /// it. Limits in the units of packed values are left out: they do not describe the stored ones.
    pub(crate) async fn shared_attrs(&self, variables: &[&str]) -> Result<Vec<Attributes>> {
        let known = || (self.snapshot.shared_attrs.lock()).unwrap_or_else(PoisonError::into_inner);
        let has_attrs = |it: &str| {
            self.field(it)
                .is_some_and(|it| !nd::attr_fields(it.data_type()).is_empty())
        };
        let mut lacking = variables.to_vec();
        lacking.retain(|it| has_attrs(it) && !known().contains_key(*it));
        if !lacking.is_empty() {
            let mut found = self.first_attrs(&lacking).await?;
            self.confirm_attrs(&mut found).await?;
            known().extend(
                lacking
                    .iter()
                    .map(|it| (it.to_string(), found.get(*it).cloned().unwrap_or_default())),
            );
        }
        let known = known();
        Ok(Vec::from_iter(
            variables
                .iter()
                .map(|it| known.get(*it).cloned().unwrap_or_default()),
        ))
    }

    /// Those of the first datasets that have each variable.
    async fn first_attrs(&self, variables: &[&str]) -> Result<ByVariable> {
        let mut found = ByVariable::new();
        for fragment in 0..self.num_fragments() {
            let mut wanted = variables.to_vec();
            wanted.retain(|it| !found.contains_key(*it) && self.fragment_has(fragment, it));
            if wanted.is_empty() {
                continue;
            }
            let (_files, mut leaves) = (self.hold_files(fragment), Leaves::default());
            for variable in &wanted {
                leaves.add(&[variable, DIM_SIZES]);
                let held = self.held_attrs(fragment, variable);
                (held.iter()).for_each(|key| leaves.add(&[variable, ATTRS, key]));
            }
            let (live, schema) = (
                self.live_rows(fragment).await?,
                leaves.schema(&self.schema()),
            );
            let reader = self.reader(fragment, schema, &Reads::default()).await?;
            let (mut batches, mut start) =
                (reader.stream(ranges(&live), FIRST_ROWS, BATCH_BYTES), 0);
            while !wanted.is_empty()
                && let Some(batch) = batches.try_next().await?
            {
                for &variable in &wanted {
                    let column = batch[variable].as_struct();
                    let Some(attrs) = agreed::in_rows(column)? else {
                        continue;
                    };
                    let first = (0..column.len())
                        .take_while(|it| column.is_null(*it))
                        .count();
                    let row = live.set_indices().nth(start + first).unwrap_or_default();
                    let attrs = self
                        .of_stored_values(attrs, variable, fragment, row as u64)
                        .await?;
                    found.insert(variable.into(), attrs);
                }
                wanted.retain(|it| !found.contains_key(*it));
                start += batch.num_rows();
            }
        }
        Ok(found)
    }

    /// A copy of `attrs`, less the limits if `variable` was packed in this row.
    async fn of_stored_values(
        &self,
        attrs: Attributes,
        variable: &str,
        fragment: usize,
        row: u64,
    ) -> Result<Attributes> {
        let is_limit = |key: &str, value: &dyn Array| {
            LIMITS.contains(&key) && item_type(value.data_type()).is_integer()
        };
        let mut was_packed = false;
        if attrs.iter().any(|(key, value)| is_limit(key, value))
            && self.fragment_has(fragment, RESTORE)
        {
            let mut leaves = Leaves::default();
            leaves.add(&[RESTORE]);
            let reader = self
                .reader(fragment, leaves.schema(&self.schema()), &Reads::default())
                .await?;
            let batch = reader.read(std::slice::from_ref(&(row..row + 1))).await?;
            let record = Amended::of(batch[RESTORE].as_binary::<i32>().iter().next().flatten())?;
            was_packed = record.is_some_and(|it| it.was_packed(variable));
        }
        let mut kept = Attributes::default();
        for (key, value) in attrs
            .iter()
            .filter(|it| !(was_packed && is_limit(it.0, it.1)))
        {
            // A slice would keep its batch in memory.
            kept.set(key, take(value, &UInt32Array::from(vec![0]), None)?)?;
        }
        Ok(kept)
    }

    /// Takes out of `found` what some dataset has otherwise.
    async fn confirm_attrs(&self, found: &mut ByVariable) -> Result<()> {
        let mut files = (0..self.num_fragments()).flat_map(|it| &self.fragment(it).files);
        let is_recorded = files.all(|it| FileChecksums::has_blocks(&it.path));
        let mut doubtful = found.clone();
        for (variable, attrs) in doubtful.iter_mut().filter(|_| is_recorded) {
            let proven = self
                .table_schema()
                .stored_field(variable)
                .map(agreed::recorded);
            attrs.retain(|key, _| proven.as_ref().is_none_or(|it| !it.contains_key(key)));
        }
        let (unproven, mut start) = (doubtful.clone(), 0);
        while start < self.num_fragments() {
            let end = self
                .num_fragments()
                .min(start + self.fragments_at_once(8).min(start + 1));
            let reads = (start..end).map(|fragment| self.confirmed_in(fragment, doubtful.clone()));
            for (variable, attrs) in try_join_all(reads).await?.into_iter().flatten() {
                doubtful
                    .entry(variable)
                    .and_modify(|it| keep_common(it, &attrs));
            }
            start = end;
        }
        for (variable, attrs) in found {
            let (asked, confirmed) = (&unproven[variable], &doubtful[variable]);
            attrs.retain(|key, _| asked.get(key).is_none() || confirmed.get(key).is_some());
        }
        Ok(())
    }

    async fn confirmed_in(&self, fragment: usize, mut attrs: ByVariable) -> Result<ByVariable> {
        attrs.retain(|variable, it| {
            it.iter().next().is_some() && self.fragment_has(fragment, variable)
        });
        let mut leaves = Leaves::default();
        for (variable, own) in &attrs {
            leaves.add(&[variable, DIM_SIZES]);
            (own.iter()).for_each(|(key, _)| leaves.add(&[variable, ATTRS, key]));
        }
        if attrs.is_empty() {
            return Ok(attrs);
        }
        let mut batches = self
            .read_live(fragment, leaves.schema(&self.schema()))
            .await?;
        while let Some(batch) = batches.try_next().await? {
            for (variable, own) in &mut attrs {
                let here = agreed::in_rows(batch[variable].as_struct())?;
                (here.iter()).for_each(|it| keep_common(own, it));
            }
        }
        Ok(attrs)
    }
}
