//! The points view: one row per cell of an anchor variable.

mod cell_filter;
mod columns;
mod load;
mod loaded;
mod missing;
mod place;
mod provider;
mod reader;

pub(super) use cell_filter::CellFilter;
pub(super) use loaded::Loaded;
pub(crate) use missing::explain_missing_column;
pub use provider::{PointsOptions, PointsTable};
pub(super) use reader::{PointsReader, read};
