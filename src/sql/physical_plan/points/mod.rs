//! The plan node of the points view: one row per cell of an anchor variable.

mod cell_conditions;
mod elements;
mod exec;
mod load;
mod loaded;
mod place;
mod reader;

pub(crate) use exec::PointsExec;
pub(crate) use loaded::Loaded;
pub(crate) use reader::PointsReader;
