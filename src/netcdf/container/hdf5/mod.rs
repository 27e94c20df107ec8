//! NetCDF-4, which is HDF5 with named dimensions.

mod attributes;
mod errors;
mod file;
mod filters;
mod group;
mod messages;
mod types;
mod user_types;
mod values;

pub(super) use file::open;
