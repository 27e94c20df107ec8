//! The options of an ingest.

use std::collections::HashMap;
use std::fmt;
use std::num::NonZeroUsize;
use std::str::FromStr;
use std::time::Duration;

use crate::nd::Casting;
use crate::table::{ColumnOptions, Location, Mode, WriteOptions};
use crate::{Error, Result};

/// What a writer's first fragment takes. With later ones no larger, a long run needs about the
/// memory of a short one.
const FRAGMENT_MEMORY: u64 = 128 << 20;

/// Where the key of a file's dataset comes from.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Key {
    /// The file's resolved absolute path, or its URI.
    #[default]
    Path,
    /// The first group of a regular expression, or else its match, in the file's name. An
    /// expression with a `/` searches the whole path.
    Pattern(String),
    /// This global attribute.
    Attribute(String),
}

/// What becomes of two files with one key.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnDuplicate {
    /// The first by path is stored, and the other fails.
    #[default]
    Fail,
    /// The first by path is stored, and the other is skipped.
    First,
    /// The one that was modified last is stored, or of two such the first. The other is skipped.
    Newest,
}

impl FromStr for OnDuplicate {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "fail" => Ok(Self::Fail),
            "first" => Ok(Self::First),
            "newest" => Ok(Self::Newest),
            _ => Err(Error::InvalidOption(format!(
                "on_duplicate must be 'fail', 'first' or 'newest', not '{text}'"
            ))),
        }
    }
}

/// The options of [`ingest`](super::ingest()).
#[derive(Clone)]
#[non_exhaustive]
pub struct IngestOptions {
    /// Where keys come from.
    pub key: Key,
    /// Glob patterns. If there are any, a file is taken only if one matches the end of its path,
    /// or of the path of a folder that the search has entered.
    pub include: Vec<String>,
    /// Such patterns for files to leave out.
    pub exclude: Vec<String>,
    /// What becomes of two files with one key.
    pub on_duplicate: OnDuplicate,
    /// The group to read from each file, and not the root.
    pub group: Option<String>,
    /// Cuts each dataset into rows of this length along each of these dimensions.
    pub chunks: Vec<(String, u64)>,
    /// [`Casting::Lossless`] by default, which alone gives every dataset back.
    pub casting: Casting,
    /// Makes values outside `valid_range`, `valid_min` and `valid_max` NULL in SQL.
    pub valid_range: bool,
    /// Reads unchanged files too.
    pub force: bool,
    /// Deletes the datasets whose file is gone, unless one of the paths gives no file.
    pub delete_missing: bool,
    /// The number of threads that read files. By default there is one for each core.
    pub workers: Option<NonZeroUsize>,
    /// Commits when about this many files are waiting. 10,000 by default.
    pub commit_every: usize,
    /// Commits when the last commit is this long ago. A minute by default.
    pub commit_interval: Duration,
    /// The encoding of every column of a new table.
    pub column_defaults: ColumnOptions,
    /// The encoding of single variables that are new to the table.
    pub column_options: HashMap<String, ColumnOptions>,
    /// Storage options for files in an object store. Without any, the table's are used if its
    /// URI has the same scheme.
    pub source_options: HashMap<String, String>,
}

impl Default for IngestOptions {
    fn default() -> Self {
        Self {
            key: Key::Path,
            include: Vec::new(),
            exclude: Vec::new(),
            on_duplicate: OnDuplicate::Fail,
            group: None,
            chunks: Vec::new(),
            casting: Casting::Lossless,
            valid_range: false,
            force: false,
            delete_missing: false,
            workers: None,
            commit_every: 10_000,
            commit_interval: Duration::from_secs(60),
            column_defaults: ColumnOptions::default(),
            column_options: HashMap::new(),
            source_options: HashMap::new(),
        }
    }
}

/// It leaves out the storage options, which hold credentials.
impl fmt::Debug for IngestOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IngestOptions")
            .field("key", &self.key)
            .field("include", &self.include)
            .field("exclude", &self.exclude)
            .finish_non_exhaustive()
    }
}

impl IngestOptions {
    pub(super) fn check(&self) -> Result<()> {
        let invalid = |message: String| Err(Error::InvalidOption(message));
        if self.commit_every == 0 {
            return invalid("commit_every must be at least 1".into());
        }
        if self.valid_range && self.casting != Casting::Lossless {
            return invalid("valid_range needs the casting 'lossless'".into());
        }
        for (index, (dimension, length)) in self.chunks.iter().enumerate() {
            if *length == 0 {
                return invalid(format!(
                    "chunks along '{dimension}' must be at least 1 long"
                ));
            }
            if self.chunks[..index].iter().any(|it| it.0 == *dimension) {
                return invalid(format!("chunks names the dimension '{dimension}' twice"));
            }
        }
        Ok(())
    }

    /// The group without slashes at its ends, unless it is the root.
    pub(super) fn inner_group(&self) -> Option<String> {
        let group = self.group.as_deref()?.trim_matches('/');
        (!group.is_empty()).then(|| group.into())
    }

    pub(super) fn key_attribute(&self) -> Option<String> {
        match &self.key {
            Key::Attribute(name) => Some(name.clone()),
            _ => None,
        }
    }

    pub(super) fn for_writer(&self, table: &Location, exists: bool) -> WriteOptions {
        WriteOptions {
            mode: if exists { Mode::Append } else { Mode::Create },
            stats: true,
            casting: self.casting,
            column_defaults: self.column_defaults.clone(),
            column_options: self.column_options.clone(),
            merge_schema: true,
            single_version: true,
            or_append: true,
            // The readers and the encoding of one fragment each keep all cores busy, so more
            // would only take memory, unless they wait for an upload.
            write_parallelism: (!table.uri().contains("://")).then_some(1),
            fragment_memory: Some(FRAGMENT_MEMORY),
            ..WriteOptions::default()
        }
    }
}
