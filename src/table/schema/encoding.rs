//! How a column is compressed on disk.

use std::collections::{BTreeMap, HashMap};

use lance_core::datatypes::{Field as LanceField, Schema as LanceSchema};
use lance_encoding::encodings::physical::block::CompressionScheme;
use serde::{Deserialize, Serialize};

use super::names;
use crate::nd::VALUES;
use crate::{Error, Result};

const COMPRESSION: &str = "lance-encoding:compression";
const LEVEL: &str = "lance-encoding:compression-level";
const BYTE_STREAM_SPLIT: &str = "lance-encoding:bss";
const RLE_THRESHOLD: &str = "lance-encoding:rle-threshold";
const STRUCTURAL: &str = "lance-encoding:structural-encoding";
/// In the schema's metadata, this stands before the key of each default.
const DEFAULTS_PREFIX: &str = "lance_nd.column_defaults.";
const MEMORY_PREFIX: &str = "lance_nd:bytes:";
/// A leaf is large if a row takes more than this.
const LARGE_LEAF_BYTES: u64 = 64;

/// An option's name, its metadata key, its values in words, and the test for them.
type Rule = (&'static str, &'static str, &'static str, fn(&str) -> bool);

/// Lance ignores most bad values, so they are checked here.
const RULES: [Rule; 5] = [
    ("compression", COMPRESSION, "'none', 'lz4' or 'zstd'", |v| {
        ["none", "lz4", "zstd"].contains(&v)
    }),
    ("compression_level", LEVEL, "an integer up to 22", |v| {
        v.parse().is_ok_and(|level: i32| level <= 22)
    }),
    (
        "byte_stream_split",
        BYTE_STREAM_SPLIT,
        "'off', 'on' or 'auto'",
        |v| ["off", "on", "auto"].contains(&v),
    ),
    (
        "rle_threshold",
        RLE_THRESHOLD,
        "a number from 0 to 1",
        |v| {
            v.parse()
                .is_ok_and(|share: f64| (0.0..=1.0).contains(&share))
        },
    ),
    (
        "structural_encoding",
        STRUCTURAL,
        "'miniblock' or 'fullzip'",
        |v| ["miniblock", "fullzip"].contains(&v),
    ),
];

/// The encoding options of one column, or the defaults of a table.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ColumnOptions(BTreeMap<String, String>);

impl ColumnOptions {
    /// Sets `compression`, `compression_level`, `byte_stream_split`, `rle_threshold` or
    /// `structural_encoding`.
    pub fn set(&mut self, option: &str, value: &str) -> Result<()> {
        let Some((_, key, values, accepts)) = RULES.iter().find(|rule| rule.0 == option) else {
            return Err(Error::InvalidOption(format!(
                "unknown column option '{option}': the options are {}",
                RULES.map(|rule| rule.0).join(", ")
            )));
        };
        if !accepts(value) {
            return Err(Error::InvalidOption(format!(
                "{option} must be {values}, not '{value}'"
            )));
        }
        self.0.insert(key.to_string(), value.into());
        Ok(())
    }

    pub(crate) fn check(&self) -> Result<()> {
        let compression = self.0.get(COMPRESSION).map(String::as_str);
        if self.0.contains_key(LEVEL) && compression != Some("zstd") {
            return Err(Error::InvalidOption(
                "compression_level needs compression 'zstd' beside it".into(),
            ));
        }
        Ok(())
    }

    /// The defaults in a schema's metadata.
    pub(crate) fn read_defaults(metadata: &HashMap<String, String>) -> Result<Self> {
        let mut defaults = Self::default();
        for (option, key, ..) in RULES {
            if let Some(value) = metadata.get(&format!("{DEFAULTS_PREFIX}{key}")) {
                defaults.set(option, value)?;
            }
        }
        defaults.check().map(|()| defaults)
    }

    /// The entries that store these options as defaults in a schema's metadata.
    pub(crate) fn as_defaults(&self) -> impl Iterator<Item = (String, String)> {
        let entries = self.0.iter();
        entries.map(|(key, value)| (format!("{DEFAULTS_PREFIX}{key}"), value.clone()))
    }

    /// These options, with `defaults` for the rest. A compression brings its own level.
    pub(crate) fn over(&self, defaults: &Self) -> Self {
        let mut merged = defaults.clone();
        if self.0.contains_key(COMPRESSION) {
            merged.0.remove(LEVEL);
        }
        merged.0.extend(self.0.clone());
        merged
    }

    /// The options of a stored column.
    pub(crate) fn of(column: &LanceField) -> Self {
        let leaf = std::iter::successors(Some(column), |field| field.children.first()).last();
        let entries = RULES.iter().filter_map(|&(_, key, ..)| {
            let holder = if key == STRUCTURAL { column } else { leaf? };
            Some((key.to_string(), holder.metadata.get(key)?.clone()))
        });
        Self(entries.collect())
    }

    /// Puts the options where Lance looks for them: one on the column, and the rest on its leaves.
    pub(crate) fn apply(&self, field: &mut LanceField, is_column: bool) {
        for (key, value) in &self.0 {
            let belongs = match key.as_str() {
                STRUCTURAL => is_column,
                _ => field.children.is_empty(),
            };
            if belongs {
                field.metadata.insert(key.clone(), value.clone());
            }
        }
        for child in &mut field.children {
            self.apply(child, false);
        }
    }
}

/// What the options of a column leave to the writer, which decides the rest by the data.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Constraints {
    pub compression: Option<CompressionScheme>,
    pub level: Option<i32>,
    /// Whether to split values into streams of bytes.
    pub split: Option<bool>,
    /// Whether there is an option that only Lance's writer can follow.
    pub needs_lance: bool,
}

impl Constraints {
    pub fn of(column: &LanceField) -> Self {
        // Records count on being compressed together, whatever the table's defaults.
        if column.name == names::RESTORE {
            return Self::default();
        }
        let options = ColumnOptions::of(column).0;
        let option = |key: &str| options.get(key).map(String::as_str);
        Self {
            compression: option(COMPRESSION).and_then(|name| name.parse().ok()),
            level: option(LEVEL).and_then(|level| level.parse().ok()),
            split: match option(BYTE_STREAM_SPLIT) {
                Some("on") => Some(true),
                Some("off") => Some(false),
                _ => None,
            },
            needs_lance: option(RLE_THRESHOLD).is_some() || option(STRUCTURAL) == Some("fullzip"),
        }
    }
}

/// Mini-blocks cannot hold a row with very many empty lists. Left alone, Lance still prefers them.
pub(crate) fn free_nested_lists(column: &mut LanceField) {
    let items = column
        .child(VALUES)
        .and_then(|values| values.children.first());
    if items.is_some_and(|item| !item.children.is_empty())
        && (column.metadata.get(STRUCTURAL)).is_some_and(|layout| layout == "miniblock")
    {
        column.metadata.remove(STRUCTURAL);
    }
}

/// Notes in a data file's schema what its `leaf`th leaf takes in memory, if that is much. A reader
/// cannot tell it from the size on disk.
pub(crate) fn note_memory(notes: &mut HashMap<String, String>, leaf: usize, bytes: u64, rows: u64) {
    if bytes > LARGE_LEAF_BYTES * rows {
        notes.insert(format!("{MEMORY_PREFIX}{leaf}"), bytes.to_string());
    }
}

/// What [`note_memory`] has noted.
pub(crate) fn noted_memory(file: &LanceSchema, leaf: u32) -> Option<u64> {
    let bytes = file.metadata.get(&format!("{MEMORY_PREFIX}{leaf}"))?;
    bytes.parse().ok()
}
