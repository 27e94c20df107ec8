//! Table functions, one per file. Readers and changers are listed apart.

mod arguments;
mod cleanup;
mod compact;
mod datasets;
mod definition;
mod delete;
mod fragments;
#[cfg(feature = "netcdf")]
mod ingest;
mod points;
mod restore;
mod table_request;
mod variables;
mod versions;
mod widen;
mod write;

pub(crate) use arguments::Options;
pub(crate) use definition::{Definition, counts_row, counts_schema};
pub(crate) use table_request::{DefaultStorage, Snapshots, TableRequest, table_session};

pub(crate) static READERS: &[Definition] = &[
    datasets::DEFINITION,
    fragments::DEFINITION,
    points::DEFINITION,
    variables::DEFINITION,
    versions::DEFINITION,
];

pub(crate) static CHANGERS: &[Definition] = &[
    cleanup::DEFINITION,
    compact::DEFINITION,
    delete::DEFINITION,
    #[cfg(feature = "netcdf")]
    ingest::DEFINITION,
    restore::DEFINITION,
    widen::DEFINITION,
    write::DEFINITION,
];
