//! Adds and chooses datasets for the changing functions and statements.

mod condition;
mod keys;
mod origin;
mod rows;
mod warnings;

pub(crate) use condition::{Where, delete_where, refuse_subqueries};
pub(crate) use rows::{check_columns, write_rows};
pub(crate) use warnings::{Warnings, warn};
