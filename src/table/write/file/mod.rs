//! From batches to one staged data file.

mod data_file;
mod encode;
mod format;
mod join;
mod pages;
mod staged;

pub(crate) use data_file::{rewrite_file, write_file};
pub(crate) use format::FileFormat;
pub(crate) use join::join;
pub use staged::Staged;
pub(crate) use staged::StagedFile;
