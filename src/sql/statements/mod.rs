//! `CREATE EXTERNAL TABLE`, `INSERT` and `DELETE` on our tables.
//!
//! DataFusion's own hooks for the last two see the statement only after it has been optimized and
//! cast: `DELETE … WHERE false` arrives without a filter, and `INSERT` without the attributes that
//! the table lacks. So the providers leave those hooks unimplemented, and [`Changes`] replaces the
//! statement while it is whole.

mod action;
mod changes;
mod create;
mod delete;
mod insert;
mod prepare;

pub(crate) use changes::Changes;
pub(crate) use create::{FORMAT, Factory};
pub(crate) use prepare::NoPreparedChanges;
