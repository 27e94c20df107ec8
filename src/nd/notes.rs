//! What was renamed or reinterpreted in a dataset on its way into a table.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// A note names this many subjects, and counts the others.
const NAMED: usize = 20;

/// A kind of note.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Note {
    DefaultFills,
    InvalidValues,
    CalendarMonths,
    UndecodedTimes,
    UnmaskedIntegers,
    Groups,
    Fields,
    RepeatedDimension,
    ScalarOfDimension,
    Sibling,
    TextAttribute,
    Twin,
    NotRead,
    Warning,
}

impl Note {
    fn heading(self) -> &'static str {
        match self {
            Self::DefaultFills => "cells that were never written are NULL in SQL",
            Self::InvalidValues => "values outside their valid range are NULL in SQL",
            Self::CalendarMonths => "months and years are calendar times in SQL",
            Self::UndecodedTimes => "times that cannot be decoded stay numbers",
            Self::UnmaskedIntegers => "integers that float64 would round come back unmasked",
            Self::Groups => "variables in groups are called group/name",
            Self::Fields => "compound variables have a column name.field for each field",
            Self::RepeatedDimension => "a repeated dimension is numbered",
            Self::ScalarOfDimension => "a scalar with the name of a dimension is renamed",
            Self::Sibling => "a variable of another kind than the table's is renamed in SQL",
            Self::TextAttribute => "attributes with numbers and other values are text in SQL",
            Self::Twin => "skipped, since it is also there unpacked",
            Self::NotRead => "skipped, though it looks like data",
            Self::Warning => "warning",
        }
    }
}

/// The notes on one dataset: for each kind, what it is about.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Notes(BTreeMap<Note, BTreeSet<String>>);

impl Notes {
    pub(crate) fn add(&mut self, kind: Note, subject: impl Into<String>) {
        self.0.entry(kind).or_default().insert(subject.into());
    }

    /// Adds those of another part of the same dataset.
    pub fn extend(&mut self, other: Self) {
        for (kind, subjects) in other.0 {
            self.0.entry(kind).or_default().extend(subjects);
        }
    }

    /// A line for each kind, and for each warning: a heading, a colon, and the subjects.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (&kind, subjects) in &self.0 {
            let named: Vec<_> = subjects.iter().take(NAMED).map(String::as_str).collect();
            let line = |subjects: &str| format!("{}: {subjects}", kind.heading());
            match subjects.len() - named.len() {
                _ if kind == Note::Warning => lines.extend(named.into_iter().map(line)),
                0 => lines.push(line(&named.join(", "))),
                more => lines.push(line(&format!("{} and {more} more", named.join(", ")))),
            }
        }
        lines
    }
}
