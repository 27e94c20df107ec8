//! Finding the files to ingest.

mod choice;
mod disk;
mod inputs;
mod listing;
mod pattern;
mod remote;

pub(super) use disk::resolved;
pub(super) use inputs::find;
pub(super) use listing::{Found, Listing};
pub use pattern::NETCDF_SUFFIXES;
pub(super) use pattern::has_netcdf_suffix;
