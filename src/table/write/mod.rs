//! Writing datasets: they are checked, buffered, staged as data files, and then committed.

mod admit;
mod buffer;
mod columns;
mod data_file;
mod encode;
mod join;
mod long_row;
mod options;
mod padding;
mod session;
mod staged;
mod unique_keys;
mod writer;

pub(crate) use admit::used_parts;
pub(crate) use buffer::{fragment_target, memory_limit};
pub(crate) use columns::{Columns, union};
pub(crate) use data_file::{FileFormat, rewrite_file, write_file};
pub(crate) use encode::FILE_VERSION;
pub use options::{Mode, WriteOptions};
pub(crate) use padding::Padding;
pub use staged::Staged;
pub(crate) use staged::StagedFile;
pub(crate) use unique_keys::UniqueKeys;
pub use writer::Writer;
