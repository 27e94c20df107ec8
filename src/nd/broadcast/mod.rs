//! Broadcasts the variables of many datasets to the cells of their anchors.
//!
//! A [`Grid`] holds the anchors' shapes, and a [`CellMap`] maps its cells to the elements of one
//! variable. Cells are chosen as [`Run`]s, so the work is per run, not per cell, and nothing is
//! repeated in memory until [`gather()`] builds a column. In a ragged dataset, a route leads from
//! an axis of the anchor to a dimension that it lacks.

mod cell_map;
mod entries;
mod gather;
mod grid;
mod ragged;
mod route;
mod runs;
mod segments;
mod slabs;
mod spanning;
#[cfg(test)]
mod tests;
mod text;

pub(crate) use cell_map::{CellMap, Lead};
pub(crate) use entries::{entries_at, keys_or};
pub(crate) use gather::{gather, nan_to_null, positions};
pub(crate) use grid::{DimNames, Grid, Shapes};
pub(crate) use ragged::{Ragged, Tie, Trouble};
pub(crate) use runs::{Run, cell_count, select};
pub(crate) use segments::Segment;
pub(crate) use slabs::{ElementMask, Slabs};
