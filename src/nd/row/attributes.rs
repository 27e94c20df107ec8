//! The attributes of one variable or one dataset.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType;

use crate::{Error, Result};

/// Named values in insertion order. Each value is an Arrow array of one element that is not null.
#[derive(Debug, Clone, Default)]
pub struct Attributes(Arc<Vec<(Arc<str>, ArrayRef)>>);

impl Attributes {
    /// The caller ensures distinct keys and valid values.
    pub(in crate::nd) fn from_entries(entries: Vec<(Arc<str>, ArrayRef)>) -> Self {
        Self(Arc::new(entries))
    }

    /// Adds an attribute at the end, or replaces its value in place.
    pub fn set(&mut self, key: &str, value: ArrayRef) -> Result<()> {
        if value.len() != 1 || value.logical_null_count() > 0 {
            return Err(Error::InvalidArgument(format!(
                "attribute '{key}' needs exactly one value, which cannot be null"
            )));
        }
        let entries = Arc::make_mut(&mut self.0);
        match entries.iter_mut().find(|(name, _)| **name == *key) {
            Some(entry) => entry.1 = value,
            None => entries.push((key.into(), value)),
        }
        Ok(())
    }

    /// Removes an attribute, and tells whether it was there.
    pub fn remove(&mut self, key: &str) -> bool {
        let index = self.0.iter().position(|(name, _)| **name == *key);
        index
            .map(|index| Arc::make_mut(&mut self.0).remove(index))
            .is_some()
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(&str, &ArrayRef) -> bool) {
        Arc::make_mut(&mut self.0).retain(|(key, value)| keep(key, value));
    }

    /// The value under `key`.
    pub fn get(&self, key: &str) -> Option<&ArrayRef> {
        self.iter()
            .find_map(|(name, value)| (name == key).then_some(value))
    }

    /// The keys and values, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &ArrayRef)> {
        self.0.iter().map(|(key, value)| (&**key, value))
    }

    /// The attributes that a table stores: an empty array holds no value.
    pub(super) fn with_values(&self) -> impl Iterator<Item = (&str, &ArrayRef)> {
        self.iter().filter(|(_, value)| match value.data_type() {
            DataType::List(_) => value.as_list::<i32>().value_length(0) > 0,
            _ => true,
        })
    }
}

/// The order of the keys does not count.
impl PartialEq for Attributes {
    fn eq(&self, other: &Self) -> bool {
        self.0.len() == other.0.len()
            && self
                .iter()
                .all(|(key, value)| other.get(key) == Some(value))
    }
}
