//! xarray datasets, one per row, in a versioned Lance table that DataFusion can query.
//!
//! Each layer is usable without those above it: [`nd`] is the Arrow encoding of a dataset,
//! [`table`] stores it, [`ingest`] fills it from NetCDF files, and [`sql`] queries it.

#![warn(missing_docs)]

#[cfg(feature = "cluster")]
#[doc(hidden)]
pub mod cluster;
mod error;
#[cfg(feature = "netcdf")]
pub mod ingest;
#[doc(hidden)]
pub mod internal;
mod machine;
pub mod nd;
#[cfg(feature = "netcdf")]
mod netcdf;
#[cfg(feature = "shell")]
#[doc(hidden)]
pub mod shell;
pub mod sql;
pub mod table;

pub use error::{Error, ErrorKind, Result, StorageCause};
/// The release of `object_store` that [`Session::register_object_store`] takes. It is Lance's,
/// which need not be DataFusion's.
pub use object_store;
pub use table::{Location, Session, Table};

// Checkouts that share a target folder set this, so that none takes another's build for its own.
const _: Option<&str> = option_env!("LANCE_ND_ROOT");
