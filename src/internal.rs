//! What the Python package needs beyond the documented API. It is not meant for other programs.
//!
//! The modules here, and `Error::from_panic`, were released under other paths, which stay.

use std::any::Any;
use std::collections::HashMap;

use arrow::array::RecordBatch;

#[cfg(feature = "cluster")]
pub use crate::cluster;
pub use crate::nd::batch::write_stream;
pub use crate::nd::row;
#[cfg(feature = "shell")]
pub use crate::shell;
pub use crate::sql::engine;
use crate::table::Writer;
pub use crate::table::runtime;
pub use crate::table::write::batches_of;
use crate::{Error, Result, Table};

/// From a dataset as xarray holds it to a row, and back.
pub mod convert {
    pub use crate::nd::convert::*;
    #[cfg(feature = "netcdf")]
    pub use crate::netcdf::{Meaning, meant_row};
}

/// What the package adds to an ingest: its key function, xarray, and its workers.
#[cfg(feature = "netcdf")]
pub mod ingest {
    pub use crate::ingest::hosted::*;
}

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

/// What may mislead a query, a sentence each. It reads the units of every dataset.
pub async fn cautions(table: &Table) -> Result<Vec<String>> {
    table.cautions().await
}

/// Whether a [`Writer::flush`] after `batches` would change no fragment.
pub fn ends_fragment(writer: &Writer, batches: &[RecordBatch]) -> bool {
    writer.ends_fragment(batches)
}
