//! The general change that a commit makes: staged files, deletions and widenings, in one version.

mod next_schema;
mod plan;
mod removal;
mod unique_keys;
mod widening;

pub(crate) use next_schema::NextSchema;
pub(crate) use plan::{Edit, Start, exists};
pub(crate) use removal::{KeySelector, Removal};
pub(crate) use unique_keys::UniqueKeys;
