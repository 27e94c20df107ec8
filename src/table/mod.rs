//! Lance storage: reading, writing and maintaining a table of datasets.

mod commit;
#[cfg(test)]
pub(crate) mod fault_tests;
mod handle;
mod ops;
pub(crate) mod predicate;
pub(crate) mod reader;
#[doc(hidden)]
pub mod runtime;
pub(crate) mod scan;
pub(crate) mod schema;
pub(crate) mod session;
mod snapshot;
pub(crate) mod store;
#[cfg(test)]
mod tests;
pub(crate) mod write;

pub use handle::Table;
#[cfg(feature = "netcdf")]
pub(crate) use ops::Conventions;
pub use ops::{CleanedUp, CompactOptions, Compacted, ScanOptions, Verified, VersionInfo};
pub(crate) use ops::{Selector, choose, lazy, sample};
pub use schema::{ColumnOptions, names};
pub use session::Session;
pub use snapshot::FragmentInfo;
pub use store::Location;
pub use write::{Mode, Staged, WriteOptions, Writer};
