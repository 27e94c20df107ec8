//! The part of an input from its first wildcard on, matched one name at a time.

use glob::MatchOptions;

use crate::ingest::names::is_netcdf_name;
use crate::{Error, Result};

pub(super) fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

/// One name of a pattern as a shell reads it: `a**` is `a*`, and a `[` without its `]` is itself.
pub(super) fn name_pattern(name: &str) -> glob::Pattern {
    let mut text = name.to_owned();
    while name != "**" && text.contains("**") {
        text = text.replace("**", "*");
    }
    let pattern = glob::Pattern::new(&text);
    (pattern.or_else(|_| glob::Pattern::new(&text.replace('[', "[[]")))).unwrap_or_default()
}

/// The patterns for the names below a folder. Without any, it stands for the folder itself.
#[derive(Debug, Default)]
pub(super) struct Pattern {
    names: Vec<glob::Pattern>,
    /// Whether it ends in a slash, so that only folders match.
    is_for_folders: bool,
}

/// For a folder, the set of the patterns that the next name may match. The one after the last
/// stands for a folder that has matched, and so gives the NetCDF files below it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Place(u64);

impl Pattern {
    pub fn new<'a>(names: impl Iterator<Item = &'a str>) -> Result<Self> {
        let mut pattern = Self::default();
        for name in names {
            pattern.is_for_folders = ["", "."].contains(&name);
            (pattern.names).extend((!pattern.is_for_folders).then(|| name_pattern(name)));
        }
        match pattern.names.len() {
            ..64 => Ok(pattern),
            _ => Err(Error::InvalidOption(
                "a pattern has at most 63 parts".into(),
            )),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    pub fn start(&self) -> Place {
        self.past_empty_matches(1)
    }

    /// `**` also matches no folder at all.
    fn past_empty_matches(&self, mut set: u64) -> Place {
        for (index, pattern) in self.names.iter().enumerate() {
            if set >> index & 1 == 1 && pattern.as_str() == "**" {
                set |= 2 << index;
            }
        }
        Place(set)
    }

    /// The patterns that remain after `name`. No wildcard matches a hidden name.
    fn after(&self, place: Place, name: &str) -> Place {
        let options = MatchOptions {
            require_literal_leading_dot: true,
            ..MatchOptions::new()
        };
        let open = self.names.iter().enumerate();
        let open = open.filter(|(index, _)| place.0 >> index & 1 == 1);
        let next = open.map(|(index, pattern)| match pattern.as_str() {
            "**" => u64::from(!name.starts_with('.')) << index,
            _ => u64::from(pattern.matches_with(name, options)) << (index + 1),
        });
        self.past_empty_matches(next.fold(0, |set, more| set | more))
    }

    pub fn has_matched(&self, place: Place) -> bool {
        place.0 >> self.names.len() & 1 == 1
    }

    /// The place of a subfolder, unless nothing below it can match.
    pub fn enter(&self, place: Place, name: &str) -> Option<Place> {
        let stays = self.has_matched(place) && !name.starts_with('.');
        let set = self.after(place, name).0 | u64::from(stays) << self.names.len();
        (set != 0).then_some(Place(set))
    }

    pub fn takes_file(&self, place: Place, name: &str) -> bool {
        (self.considers_file(place, name) && is_netcdf_name(name))
            || (!self.is_for_folders && self.has_matched(self.after(place, name)))
    }

    /// Whether the file is in a folder that gives all its NetCDF files, whatever their names.
    pub fn considers_file(&self, place: Place, name: &str) -> bool {
        self.has_matched(place) && !name.starts_with('.')
    }
}
