//! Lance storage: reading, writing and maintaining a table of datasets.

mod checksum;
mod cleanup;
mod commit;
mod compact;
mod delete;
mod deletion_file;
mod dims;
mod encoding;
#[cfg(test)]
pub(crate) mod fault_tests;
pub(crate) mod filter;
mod fit;
mod keys;
mod layout;
mod leaves;
mod levels;
mod location;
mod manifest;
#[doc(hidden)]
pub mod names;
pub(crate) mod predicate;
pub(crate) mod reader;
mod refs;
mod restore;
mod row_bytes;
mod row_filter;
#[doc(hidden)]
pub mod runtime;
pub(crate) mod scan;
mod snapshot;
mod stats;
mod store;
#[cfg(test)]
mod tests;
pub(crate) mod time_literals;
mod verify;
mod versions;
mod widen;
mod write;

pub use cleanup::CleanedUp;
pub use compact::{CompactOptions, Compacted};
pub(crate) use delete::RowSelector;
pub use encoding::ColumnOptions;
pub(crate) use leaves::Leaves;
pub use location::Location;
pub(crate) use reader::{FragmentReader, Reads};
pub(crate) use row_filter::RowFilter;
pub use scan::ScanOptions;
pub use snapshot::{FragmentInfo, Table};
pub use verify::Verified;
pub use versions::VersionInfo;
pub use write::{Mode, Staged, WriteOptions, Writer};
