//! `include` and `exclude`.

use std::path::{Path, is_separator};

use glob::{MatchOptions, Pattern};

use super::pattern::name_pattern;
use crate::ingest::source::is_uri;
use crate::{Error, Result};

#[derive(Debug)]
pub(super) struct Choice {
    include: Vec<Pattern>,
    exclude: Vec<Pattern>,
}

impl Choice {
    pub fn new(include: &[String], exclude: &[String]) -> Result<Self> {
        let all = |texts: &[String]| texts.iter().map(|it| pattern(it)).collect::<Result<_>>();
        Ok(Self {
            include: all(include)?,
            exclude: all(exclude)?,
        })
    }

    /// The search that found the file began in the folder of the first `root` bytes of its path.
    /// What lies above is no folder to choose by: everyone's files are below `home`.
    pub fn takes(&self, path: &str, root: usize) -> bool {
        let options = MatchOptions {
            require_literal_separator: true,
            ..MatchOptions::new()
        };
        let folders = path.match_indices(is_separator).map(|(end, _)| end);
        let ends = folders.filter(|&end| end > root).chain([path.len()]);
        let matches = |it: &Pattern| {
            ends.clone()
                .any(|end| it.matches_with(&path[..end], options))
        };
        (self.include.is_empty() || self.include.iter().any(matches))
            && !self.exclude.iter().any(matches)
    }
}

/// A relative pattern matches the end of a path.
fn pattern(text: &str) -> Result<Pattern> {
    let names = text
        .trim_start_matches("./")
        .trim_end_matches('/')
        .split('/');
    let names: Vec<_> = names.map(|it| name_pattern(it).to_string()).collect();
    let is_whole = is_uri(text) || Path::new(text).is_absolute();
    let whole = format!("{}{}", if is_whole { "" } else { "**/" }, names.join("/"));
    let pattern = Pattern::new(&whole).ok().filter(|_| !text.is_empty());
    pattern.ok_or_else(|| Error::InvalidOption(format!("'{text}' is no pattern for paths")))
}
