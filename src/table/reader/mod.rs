//! Reads chosen leaves and rows of one fragment.
//!
//! This goes to Lance's data files directly. Lance's scanner plans anew for each request, reads
//! gigabytes ahead, and does not say which file it failed on.

mod ahead;
mod bounds;
mod dims;
mod file;
mod footer;
mod fragment;
mod io;
mod keys;
mod links;
mod live_rows;
mod metadata;
mod page_decoder;
pub(super) mod page_levels;
mod ranges;
mod read_at;
mod read_back;
mod reads;
mod remote;
mod revisions;
mod row_sizes;
mod shared_attrs;
mod variable_bytes;
mod whole_values;

pub(crate) use ahead::HeldFiles;
pub(crate) use footer::Access;
pub(crate) use fragment::FragmentReader;
pub(crate) use keys::{KeyHashes, text_column, text_columns};
pub(crate) use page_decoder::{Coding, Items, ListLeaf};
pub(crate) use page_levels::restore_definition_levels;
pub(crate) use ranges::{BATCH_BYTES, BATCH_ROWS, count, cut, first_rows, ranges};
pub(crate) use read_back::read_back;
pub(crate) use reads::Reads;
pub(crate) use revisions::{first_revision, is_doubtful, revision_field};
pub(crate) use shared_attrs::keep_common;
