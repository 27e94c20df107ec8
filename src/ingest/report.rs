//! What an ingest did.

use std::collections::BTreeMap;

/// What a call of [`ingest`](super::ingest()) did. A file that is cut into chunks counts once.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct IngestReport {
    /// The number of files whose key was new to the table.
    pub added: u64,
    /// The number of files that replaced the dataset of their key.
    pub replaced: u64,
    /// The number of files that the table had already.
    pub unchanged: u64,
    /// The number of keys that were removed because their file is gone.
    pub deleted: u64,
    /// The number of files that the options left out.
    pub skipped: u64,
    /// For each file that could not be stored, by absolute path, the reason.
    pub failed: BTreeMap<String, String>,
    /// For each stored file that had more in it, the groups and variables that were not read.
    pub left_out: BTreeMap<String, Vec<String>>,
    /// By path, what was renamed, reinterpreted or passed over: a line for each kind, with a colon
    /// after its heading. Mixed units and mixed ranges of longitudes stand under the table's path.
    pub notes: BTreeMap<String, Vec<String>>,
    /// What the run did that its caller may not have meant.
    pub warnings: Vec<String>,
    /// The version of the table after the run, unless there is no table.
    pub version: Option<u64>,
}
