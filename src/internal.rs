//! What the Python package needs beyond the documented API. It is not meant for other programs.
//!
//! The modules here, and `Error::from_panic`, were released under other paths, which stay.

use std::any::Any;
use std::collections::HashMap;

use arrow::array::RecordBatch;

#[cfg(feature = "cluster")]
pub use crate::cluster;
pub use crate::nd::row;
#[cfg(feature = "shell")]
pub use crate::shell;
pub use crate::sql::engine;
use crate::table::Writer;
pub use crate::table::runtime;
use crate::{Error, Result, Table};

/// The error for a caught panic.
pub fn error_from_panic(payload: &(dyn Any + Send)) -> Error {
    Error::from_panic(payload)
}

/// The same version, for an export: it checks all of a file that has no checksums of its parts.
pub fn thorough(table: &Table) -> Table {
    table.thorough()
}

/// What each variable takes on disk. It reads the footer of every data file.
pub async fn variable_bytes(table: &Table) -> Result<HashMap<String, u64>> {
    table.variable_bytes().await
}

/// [`Writer::remove_keys`] for pairs of key and source: a row from another source stays.
pub fn remove_sources(writer: &mut Writer, sources: Vec<(String, String)>) {
    writer.remove_sources(sources);
}

/// Whether a [`Writer::flush`] after `batches` would change no fragment.
pub fn ends_fragment(writer: &Writer, batches: &[RecordBatch]) -> bool {
    writer.ends_fragment(batches)
}
