//! Writing datasets: they are checked, buffered, staged as data files, and then committed.

mod admit;
mod buffer;
mod edit;
mod file;
mod lossless;
mod open_write;
mod options;
mod padding;
mod rows;
mod writer;

pub(crate) use admit::used_parts;
pub(crate) use buffer::{fragment_target, memory_limit};
pub(crate) use edit::{Edit, KeySelector, NextSchema, Removal};
pub use file::Staged;
pub(crate) use file::{FileFormat, StagedFile, rewrite_file};
pub use options::{Mode, WriteOptions};
pub(crate) use padding::Padding;
#[cfg(feature = "netcdf")]
pub(crate) use rows::with_origins;
pub use rows::{batches_of, with_origin};
pub use writer::{Replaced, Writer};
