//! The integration tests. They share one binary, since each binary costs a long link.

mod catalog;
mod embedding;
#[cfg(feature = "netcdf")]
mod ingest;
mod scripts;
mod sessions;
