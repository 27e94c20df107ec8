//! The plan node of the points view: one row per cell of an anchor variable.

mod conditions;
mod cursor;
mod exec;
mod hints;
mod implied;
mod leaders;
mod load;
mod place;
mod ragged;
mod reader;

pub(crate) use cursor::Cursor;
pub(crate) use exec::PointsExec;
pub(crate) use hints::{Hint, Ranking};
pub(crate) use reader::PointsReader;
