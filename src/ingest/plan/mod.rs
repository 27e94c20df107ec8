//! The books of a run: which files to read, which keys to delete, and what came of it.

mod books;
mod members;
mod missing;
mod twins;

pub(super) use books::Plan;
