//! What users do with a table, an operation a file. Each adds its methods to `Table`.

mod calendar;
mod changes;
pub(crate) mod choose;
mod cleanup;
mod compact;
mod conventions;
mod copy;
mod delete;
mod edit;
mod get;
pub(crate) mod lazy;
mod restore;
pub(crate) mod sample;
mod scan;
mod tags;
mod verify;
mod versions;
mod widen;

pub(crate) use choose::Selector;
pub use cleanup::CleanedUp;
pub use compact::{CompactOptions, Compacted};
#[cfg(feature = "netcdf")]
pub(crate) use conventions::Conventions;
pub use scan::ScanOptions;
pub use verify::Verified;
pub use versions::VersionInfo;
