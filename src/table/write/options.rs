//! The options of a writer.

use std::collections::HashMap;
use std::str::FromStr;

use crate::nd::Casting;
use crate::table::schema::{ColumnMarks, ColumnOptions};
use crate::{Error, Result};

/// How a writer treats a table that exists.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Mode {
    /// Make a new table. It is an error if one exists.
    #[default]
    Create,
    /// Replace the contents of the table, or make a new one.
    Overwrite,
    /// Add to a table that exists.
    Append,
}

impl FromStr for Mode {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "create" => Ok(Self::Create),
            "overwrite" => Ok(Self::Overwrite),
            "append" => Ok(Self::Append),
            _ => Err(Error::InvalidOption(format!(
                "mode must be 'create', 'overwrite' or 'append', not '{text}'"
            ))),
        }
    }
}

/// The options of a [`Writer`](super::Writer).
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct WriteOptions {
    /// How to treat a table that exists.
    pub mode: Mode,
    /// Whether a new table stores stats. An append follows its table.
    pub stats: bool,
    /// What to do with a type that differs from the table's.
    pub casting: Casting,
    /// The encoding of every column of a new table. An append follows its table.
    pub column_defaults: ColumnOptions,
    /// The encoding of single variables, over the defaults. It applies when the variable is added.
    pub column_options: HashMap<String, ColumnOptions>,
    /// The size of a fragment on disk. 128 MiB by default.
    pub target_fragment_bytes: Option<u64>,
    /// The number of fragments that are written at once. 4 by default.
    pub write_parallelism: Option<usize>,
    /// A filter in Lance's SQL. An append removes the matching datasets in the same version.
    pub replace: Option<String>,
    /// Lets an append add variables although another writer has added some meanwhile.
    pub merge_schema: bool,
    /// Keeps [`Casting::Promote`] from committing before the writer finishes.
    pub single_version: bool,
    /// Has [`Mode::Create`] append if there is a table, also one that appears before the commit.
    pub or_append: bool,
    /// What is known of the columns that are offered, in a copy.
    pub(crate) marks: ColumnMarks,
    /// A lower limit than the usual on what the rows of a fragment take in memory.
    pub(crate) fragment_memory: Option<u64>,
}

impl WriteOptions {
    pub(super) fn check(&self) -> Result<()> {
        self.column_defaults.check()?;
        for (name, options) in &self.column_options {
            options
                .check()
                .map_err(|error| error.about(format_args!("column '{name}'")))?;
        }
        if self.write_parallelism == Some(0) {
            return Err(Error::InvalidOption(
                "write_parallelism must be at least 1".into(),
            ));
        }
        if self.replace.is_some() && self.mode != Mode::Append {
            return Err(Error::InvalidOption(
                "replace needs the mode 'append'".into(),
            ));
        }
        Ok(())
    }
}
