//! The names of a table's hidden columns, and of variables that Lance cannot name.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use crate::nd::GLOBAL_ATTRS;

const HIDDEN_PREFIX: &str = "__stats__";
const STATS_PREFIX: &str = "__stats__:";

/// The column of dataset keys (Utf8).
pub const KEY: &str = "__stats__key";
/// The column that says which file a row came from (Utf8).
pub const SOURCE: &str = "__stats__source";
/// The column that records what the lossless mode changed in a row (Binary).
pub const RESTORE: &str = "__stats__restore";
/// The column that tells one writing of a dataset from another, once it has moved (UInt64).
pub(crate) const REVISION: &str = "__stats__revision";
/// A data file needs a column, so a fragment of empty datasets gets this one (Boolean, all null).
pub(crate) const PLACEHOLDER: &str = "__stats__empty";

/// Whether users never see this column.
pub fn is_hidden(column: &str) -> bool {
    column.starts_with(HIDDEN_PREFIX)
}

/// Whether a table's column of this name is a variable.
pub(crate) fn is_variable(column: &str) -> bool {
    column != GLOBAL_ATTRS && !is_hidden(column)
}

/// Whether the column holds data of its own, and not something derived from a variable.
pub(crate) fn is_content(column: &str) -> bool {
    !is_hidden(column) || [KEY, SOURCE, RESTORE].contains(&column)
}

/// The column that holds the minimum and maximum of `variable`.
pub(crate) fn stats_column(variable: &str) -> String {
    format!("{STATS_PREFIX}{variable}")
}

/// The name of a column on disk.
///
/// Lance refuses some names, and accepts others only to fail when reading them. Those are
/// percent-encoded behind a `%`, and so is a name that starts with `%`, to keep names distinct.
pub(crate) fn stored_name(column: &str) -> Cow<'_, str> {
    const ESCAPED: &AsciiSet = &CONTROLS.add(b'%').add(b'.').add(b'`');
    let (prefix, name) = match column.strip_prefix(STATS_PREFIX) {
        Some(variable) => (STATS_PREFIX, variable),
        None => ("", column),
    };
    let troubles_lance =
        matches!(name, "" | "*") || name.contains(['.', '`']) || lance_core::is_system_column(name);
    match troubles_lance || name.starts_with('%') {
        true => format!("{prefix}%{}", utf8_percent_encode(name, ESCAPED)).into(),
        false => column.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_troublesome_names_are_escaped() {
        let cases = [
            ("TEMP", "TEMP"),
            ("a:b c/é%", "a:b c/é%"),
            ("a.b", "%a%2Eb"),
            ("%a%2Eb", "%%25a%252Eb"),
            ("_rowid", "%_rowid"),
            ("", "%"),
            ("__stats__:a`b", "__stats__:%a%60b"),
        ];
        for (name, stored) in cases {
            assert_eq!(stored_name(name), stored);
        }
    }
}
