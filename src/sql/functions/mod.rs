//! Table functions, one per file. Readers and changers are listed apart.

mod arguments;
mod attributes;
mod changes;
mod cleanup;
mod compact;
mod copy;
mod datasets;
mod definition;
mod delete;
mod drop_variables;
mod fragments;
#[cfg(feature = "netcdf")]
mod ingest;
mod options;
mod points;
mod restore;
mod sample;
mod set_attrs;
#[cfg(feature = "netcdf")]
mod sources;
mod table_request;
mod tag;
mod tags;
mod untag;
mod variables;
mod versions;
mod when;
mod widen;
mod write;

pub(crate) use definition::{Definition, counts_row, counts_schema};
pub(crate) use options::Options;
pub(crate) use sample::NAME as SAMPLE;
pub(crate) use table_request::{DefaultStorage, Snapshots, TableRequest, table_session};

pub(crate) static READERS: &[Definition] = &[
    attributes::DEFINITION,
    changes::DEFINITION,
    datasets::DEFINITION,
    fragments::DEFINITION,
    points::DEFINITION,
    sample::DEFINITION,
    #[cfg(feature = "netcdf")]
    sources::DEFINITION,
    tags::DEFINITION,
    variables::DEFINITION,
    versions::DEFINITION,
];

pub(crate) static CHANGERS: &[Definition] = &[
    cleanup::DEFINITION,
    compact::DEFINITION,
    copy::DEFINITION,
    delete::DEFINITION,
    drop_variables::DEFINITION,
    #[cfg(feature = "netcdf")]
    ingest::DEFINITION,
    restore::DEFINITION,
    set_attrs::DEFINITION,
    tag::DEFINITION,
    untag::DEFINITION,
    widen::DEFINITION,
    write::DEFINITION,
];
