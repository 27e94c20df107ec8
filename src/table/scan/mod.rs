//! Scans: which rows to read, in which pieces, and the description that a plan node executes.

mod chunk;
mod condition;
mod description;
mod partition;
mod rows;
mod selection;
mod stats;

pub(crate) use chunk::{Chunk, ChunkSize, ScanCounters};
pub(crate) use condition::{Compiler, Condition};
pub use description::Misfit;
pub(crate) use description::{Anchor, ScanDescription, Source, ViewColumn, narrow};
pub(crate) use partition::{RowRange, partition};
pub use rows::ScanOptions;
pub(crate) use selection::Selection;

/// How many pieces of one partition are read ahead of their consumer.
pub(crate) const READ_AHEAD: usize = 2;
