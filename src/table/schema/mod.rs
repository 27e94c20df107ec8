//! The stored schema: names, leaves, dimensions, encodings and stats. No I/O.

pub(crate) mod agreed;
mod assemble;
pub(crate) mod counts;
pub(crate) mod dims;
pub(crate) mod encoding;
mod leaves;
mod lossless;
mod marks;
mod merged;
pub mod names;
pub(crate) mod stats;
mod table_schema;

pub(crate) use assemble::assemble;
pub(crate) use dims::DimensionLists;
pub use encoding::ColumnOptions;
pub(crate) use leaves::{Leaves, with_leaves};
pub(crate) use lossless::{check_exact, inexact};
pub(crate) use marks::{ColumnMarks, Marks};
pub(crate) use merged::{MergedSchema, attrs_of, storable_type, union};

pub(crate) use table_schema::{
    Settings, TableSchema, assign_ids, leaf_ids, new_column, own_metadata, plain_type,
};
