//! Writing datasets: they are checked, buffered, staged as data files, and then committed.

mod admit;
mod buffer;
mod columns;
mod data_file;
mod join;
mod options;
mod session;
mod staged;
mod writer;

pub(crate) use admit::used_parts;
pub(crate) use buffer::{fragment_target, memory_limit};
pub(crate) use columns::{Columns, union};
pub(crate) use data_file::{FILE_VERSION, FileFormat, checksum_in_name, write_file};
pub use options::{Mode, WriteOptions};
pub use staged::Staged;
pub(crate) use staged::StagedFile;
pub use writer::Writer;
