//! Where a file means something else than xarray gives. These rules take a decoded dataset, so
//! they serve the native reader and xarray alike.

mod calendar_times;
mod missing;
mod row;
mod storage;
mod valid_range;

pub use row::{Meaning, meant_row};
