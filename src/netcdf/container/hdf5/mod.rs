//! NetCDF-4, which is HDF5 with named dimensions.

mod attributes;
mod errors;
mod filters;
mod group;
mod messages;
mod values;

pub(super) use group::open;
