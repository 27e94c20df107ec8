//! `include` and `exclude`.

use std::path::{Path, is_separator};

use glob::{MatchOptions, Pattern};

use super::disk::absolute;
use super::pattern::name_pattern;
use crate::ingest::source::is_uri;
use crate::{Error, Result};

/// In its methods, the first `root` bytes of a path are the folder that holds all inputs. What
/// lies above is no folder to choose by: everyone's files are below `home`.
#[derive(Debug)]
pub(super) struct Choice {
    include: Vec<Rule>,
    exclude: Vec<Rule>,
}

impl Choice {
    pub fn new(include: &[String], exclude: &[String]) -> Result<Self> {
        let all = |texts: &[String]| texts.iter().map(|it| Rule::new(it)).collect::<Result<_>>();
        Ok(Self {
            include: all(include)?,
            exclude: all(exclude)?,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.include.is_empty() && self.exclude.is_empty()
    }

    pub fn excludes(&self, path: &str, root: usize) -> bool {
        self.exclude.iter().any(|it| it.matches(path, root))
    }

    pub fn takes(&self, path: &str, root: usize) -> bool {
        (self.include.is_empty() || self.include.iter().any(|it| it.matches(path, root)))
            && !self.excludes(path, root)
    }
}

#[derive(Debug)]
struct Rule {
    pattern: Pattern,
    /// Whether it is relative, and has a `**` by which it could reach far above the root.
    stretches: bool,
}

impl Rule {
    /// A relative pattern matches the end of a path.
    fn new(given: &str) -> Result<Self> {
        let text = match given.starts_with("../") || given.starts_with("~/") {
            true => absolute(given)?.to_string_lossy().into(),
            false => given.to_owned(),
        };
        let names = text
            .trim_start_matches("./")
            .trim_end_matches('/')
            .split('/');
        let names: Vec<_> = names.map(|it| name_pattern(it).to_string()).collect();
        let is_whole = is_uri(&text) || Path::new(&text).is_absolute();
        let whole = format!("{}{}", if is_whole { "" } else { "**/" }, names.join("/"));
        let pattern = Pattern::new(&whole).ok().filter(|_| !text.is_empty());
        let invalid = || Error::InvalidOption(format!("'{given}' is no pattern for paths"));
        let mut inner = names.iter().skip_while(|it| *it == "**");
        Ok(Self {
            pattern: pattern.ok_or_else(invalid)?,
            stretches: !is_whole && inner.any(|it| it == "**"),
        })
    }

    /// Whether it matches the path, or a folder between the root and it.
    fn matches(&self, path: &str, root: usize) -> bool {
        let options = MatchOptions {
            require_literal_separator: true,
            ..MatchOptions::new()
        };
        let folders = path.match_indices(is_separator).map(|(end, _)| end);
        let above = folders.clone().rfind(|&end| self.stretches && end < root);
        let start = above.map_or(0, |end| end + 1);
        let mut ends = folders.filter(|&end| end > root).chain([path.len()]);
        ends.any(|end| self.pattern.matches_with(&path[start..end], options))
    }
}
