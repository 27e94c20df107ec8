//! Whether a run has mixed units, or ranges of longitudes, in its table.

use std::collections::BTreeSet;

use crate::Result;
use crate::table::{Conventions, Table};

/// For each variable, so many fragments stand for the table as it was. Reading all would cost a
/// small update more than its files do.
const SAMPLED_FRAGMENTS: usize = 4;

/// The variables that may be mixed, if datasets with the conventions `new` join those of `table`.
pub(super) async fn suspects(new: Conventions, table: Option<Table>) -> Result<BTreeSet<String>> {
    let old = match table.filter(|_| !new.is_empty()) {
        Some(table) => {
            table
                .conventions(SAMPLED_FRAGMENTS, |name| new.has(name))
                .await?
        }
        None => Conventions::default(),
    };
    Ok(new.mixed(old))
}

/// A line for each of the `suspects` that is mixed. The datasets that differed may be replaced.
pub(super) async fn confirmed(
    suspects: BTreeSet<String>,
    table: Option<&Table>,
) -> Result<Vec<String>> {
    let Some(table) = table.filter(|_| !suspects.is_empty()) else {
        return Ok(Vec::new());
    };
    Ok(table
        .conventions(usize::MAX, |name| suspects.contains(name))
        .await?
        .warnings())
}
