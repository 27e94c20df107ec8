//! The files that were found.

use std::collections::BTreeMap;

use crate::ingest::source::Source;

#[derive(Debug)]
pub struct Found {
    /// Absolute, but with its links. Reports and keys use this path.
    pub path: String,
    /// Or why it cannot be examined.
    pub source: Result<Source, String>,
    /// Whether `include` and `exclude` take it.
    pub is_chosen: bool,
}

#[derive(Debug, Default)]
pub struct Listing {
    /// For one input, the path or URI at which the search began.
    pub(super) root: String,
    pub files: Vec<Found>,
    /// The inputs that gave no file, and the folders that could not be read, with the reason.
    pub problems: BTreeMap<String, String>,
}

impl Listing {
    pub(super) fn add(&mut self, path: String, source: Result<Source, String>) {
        self.files.push(Found {
            path,
            source,
            is_chosen: true,
        });
    }
}
