//! Scans: which rows to read, in which pieces, and the description that a plan node executes.

mod chunk;
mod description;
mod numbered;
mod partition;
mod ramp;
mod selection;
mod stats;
mod stored;

pub(crate) use chunk::{Chunk, ChunkSize, READ_AHEAD, ScanCounters};
pub use description::Misfit;
pub(crate) use description::{Anchor, ColumnSource, ScanDescription, ViewColumn};
pub(crate) use partition::{RowRange, partition};
pub(crate) use selection::{RowSelector, Selection};
pub(crate) use stored::Stored;
