//! The keys of files.

use std::path::is_separator;

use regex::Regex;

use super::find::Found;
use super::host::Hosting;
use super::options::Key;
use crate::{Error, Result};

/// A host gets this many paths at a time, so that they need not all be in its memory.
const PATHS_AT_ONCE: usize = 10_000;

/// What is known of a file's key before it is opened.
#[derive(Debug)]
pub(super) enum FileKey {
    Known(String),
    InAttribute,
    Skipped,
    Failed(String),
}

/// Where keys come from, after its check.
pub(super) enum Keys<'a> {
    Path,
    Pattern(Regex),
    Attribute,
    Host(&'a Hosting),
}

pub(super) fn checked(key: String) -> Result<String, String> {
    match key.is_empty() {
        true => Err("a key must be a non-empty str, not ''".into()),
        false => Ok(key),
    }
}

impl<'a> Keys<'a> {
    pub fn new(key: &Key, hosting: Option<&'a Hosting>) -> Result<Self> {
        Ok(match (hosting.filter(|it| it.gives_keys), key) {
            (Some(hosting), _) => Self::Host(hosting),
            (None, Key::Path) => Self::Path,
            (None, Key::Attribute(_)) => Self::Attribute,
            (None, Key::Pattern(text)) => Self::Pattern(Regex::new(text).map_err(|error| {
                Error::InvalidOption(format!("the key pattern is no regular expression: {error}"))
            })?),
        })
    }

    pub async fn of(&self, files: &[Found]) -> Result<Vec<FileKey>> {
        let mut keys = Vec::with_capacity(files.len());
        for files in files.chunks(PATHS_AT_ONCE) {
            let mut given = Vec::new().into_iter();
            if let Self::Host(hosting) = self {
                let chosen = files.iter().filter(|file| file.is_chosen);
                let paths = chosen.map(|file| file.path.clone()).collect();
                given = hosting.host.keys(paths).await?.into_iter();
            }
            keys.extend(files.iter().map(|file| {
                let key = match (self, &file.source) {
                    _ if !file.is_chosen => Ok(None),
                    (Self::Host(_), _) => given.next().unwrap_or(Err("it got no key".into())),
                    (Self::Pattern(pattern), _) => by_pattern(pattern, &file.path).map(Some),
                    (Self::Path, Ok(source)) => Ok(Some(source.path.clone())),
                    _ => return FileKey::InAttribute,
                };
                match key.and_then(|key| key.map(checked).transpose()) {
                    Ok(key) => key.map_or(FileKey::Skipped, FileKey::Known),
                    Err(reason) => FileKey::Failed(reason),
                }
            }));
        }
        Ok(keys)
    }
}

fn by_pattern(pattern: &Regex, path: &str) -> Result<String, String> {
    let subject = match pattern.as_str().contains('/') {
        true => path,
        false => path.rsplit(is_separator).next().unwrap_or(path),
    };
    let found = pattern.captures(subject);
    let found = found.and_then(|groups| groups.get(usize::from(pattern.captures_len() > 1)));
    let found = found.map(|key| key.as_str().into());
    found.ok_or_else(|| format!("the key pattern '{pattern}' does not match"))
}
