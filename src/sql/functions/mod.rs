//! Table functions, one per file. Readers and changers are listed apart.

mod arguments;
mod attributes;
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
mod sample;
mod table_request;
mod variables;
mod versions;
mod widen;
mod write;

pub(crate) use arguments::Options;
pub(crate) use definition::{Definition, counts_row, counts_schema};
pub(crate) use sample::NAME as SAMPLE;
pub(crate) use table_request::{DefaultStorage, Snapshots, TableRequest, table_session};

pub(crate) static READERS: &[Definition] = &[
    attributes::DEFINITION,
    datasets::DEFINITION,
    fragments::DEFINITION,
    points::DEFINITION,
    sample::DEFINITION,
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
