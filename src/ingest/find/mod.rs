//! Finding the files to ingest.

mod choice;
mod disk;
mod inputs;
mod listing;
mod pattern;
mod remote;

pub(super) use disk::resolved;
pub(super) use inputs::find;
pub(super) use listing::{Found, Listing};
