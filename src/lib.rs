//! xarray datasets, one per row, in a versioned Lance table that DataFusion can query.
//!
//! Each layer is usable without those above it: [`nd`] is the Arrow encoding of a dataset,
//! and [`table`] stores it.

#![warn(missing_docs)]

mod error;
pub mod nd;
pub mod table;

pub use error::{Error, Result};
pub use table::{Location, Table};

// Checkouts that share a target folder set this, so that none takes another's build for its own.
const _: Option<&str> = option_env!("LANCE_ND_ROOT");
