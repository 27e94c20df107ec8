//! What the Python package needs beyond the documented API. It is not meant for other programs.
//!
//! The modules here, and `Error::from_panic`, were released under other paths, which stay.

use std::any::Any;
use std::collections::HashMap;

use arrow::array::RecordBatch;
use futures::stream::BoxStream;

#[cfg(feature = "cluster")]
pub use crate::cluster;
pub use crate::nd::batch::write_stream;
pub use crate::nd::row;
#[cfg(feature = "shell")]
pub use crate::shell;
pub use crate::sql::choice::{Choice, copy, set_attrs};
pub use crate::sql::engine;
use crate::table::Writer;
pub use crate::table::choose::Chosen;
pub use crate::table::runtime;
pub use crate::table::write::{Replaced, batches_of, with_origin};
use crate::{Error, Location, Result, Table};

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

/// What the columns of a result keep of their variables.
pub mod meaning {
    pub use crate::sql::engine::meaning::{attributes, calendar, described_schema};
}

/// What the lazy xarray view reads. Rows go by the numbers that a [`Choice`] has.
pub mod lazy {
    use arrow::array::ArrayRef;

    use crate::nd::convert::Row;
    pub use crate::table::lazy::{CellBox, OutlinedRow, Outlines};
    use crate::{Result, Table};

    /// The shapes, types and coordinates of some rows.
    pub async fn outlines(
        table: &Table,
        rows: &[u64],
        variables: Option<&[String]>,
    ) -> Result<Outlines> {
        table.outlines(rows, variables).await
    }

    /// Some columns of a row, with attributes but without values.
    pub async fn hollow_row(table: &Table, row: u64, columns: &[String]) -> Result<Row> {
        table.hollow_row(row, columns).await
    }

    /// The stored elements in each box, one box after the other.
    pub async fn read_boxes(table: &Table, column: &str, boxes: Vec<CellBox>) -> Result<ArrayRef> {
        table.read_boxes(column, boxes).await
    }
}

/// The rows with these numbers, in that order, with the variables in `project` or else all.
pub fn read_rows(
    table: &Table,
    rows: &[u64],
    project: Option<Vec<String>>,
) -> Result<BoxStream<'static, Result<RecordBatch>>> {
    table.read_rows(rows, project)
}

/// The same version, read-only.
pub fn pinned(table: &Table) -> Table {
    table.pinned()
}

/// Where another process finds the table, and what tells this version from one of another table.
pub fn identity(table: &Table) -> (&Location, u128) {
    (table.absolute_location(), table.committed_at())
}

/// What a dataset with `key` would replace, and whether the table has lossless records.
pub async fn replaced(writer: &Writer, key: &str) -> Result<(Option<Replaced>, bool)> {
    Ok((writer.replaced(key).await?, writer.adds_to_records()))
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
