//! Keeps a table in step with a collection of NetCDF files: see [`ingest`].

mod cautions;
mod commit;
mod fetch;
mod find;
mod host;
mod keys;
mod load;
mod names;
mod options;
mod plan;
mod read;
mod report;
mod run;
mod source;
mod task;
mod unpack;
mod workers;

pub use options::{IngestOptions, Key, OnDuplicate};
pub use report::IngestReport;
pub use run::ingest;
pub(crate) use source::Source;

/// What the Python package adds to a run: its key function, xarray, and its workers.
pub(crate) mod hosted {
    pub use super::host::{GivenKey, Host, Hosting, Library, Opened, Reply};
    pub use super::names::NETCDF_SUFFIXES;
    pub use super::read::read_on_worker;
    pub use super::run::ingest_with;
    pub use super::task::{Parts, TASK_BYTES, Task};
    pub use crate::netcdf::Refusal;
}
