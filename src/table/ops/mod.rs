//! What users do with a table, an operation a file. Each adds its methods to `Table`.

mod cleanup;
mod compact;
mod conventions;
mod delete;
mod get;
mod restore;
pub(crate) mod sample;
mod scan;
mod verify;
mod versions;
mod widen;

pub use cleanup::CleanedUp;
pub use compact::{CompactOptions, Compacted};
#[cfg(feature = "netcdf")]
pub(crate) use conventions::Conventions;
pub use scan::ScanOptions;
pub use verify::Verified;
pub use versions::VersionInfo;
