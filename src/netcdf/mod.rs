//! From the bytes of a NetCDF file to rows, decoded as xarray decodes them. It knows no table.

mod cf;
mod chunks;
mod container;
mod file;
mod limits;
mod refusal;

pub use cf::{Meaning, meant_row};
pub(crate) use container::{Bytes, check_for_library, has_signature};
pub(crate) use file::{File, ReadOptions};
pub(crate) use limits::{check_row_size, row_limit};
pub use refusal::Refusal;
