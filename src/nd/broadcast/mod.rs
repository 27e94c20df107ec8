//! Broadcasts the variables of many datasets to the cells of their anchors.
//!
//! A [`Grid`] holds the anchors' shapes, and a [`Layout`] maps its cells to the elements of one
//! variable. Cells are chosen as [`Run`]s, so the work is per run, not per cell, and nothing is
//! repeated in memory until [`gather`] builds a column.

mod gather;
mod grid;
mod layout;
mod runs;
#[cfg(test)]
mod tests;

pub(crate) use gather::{gather, nan_to_null, positions};
pub(crate) use grid::{DimNames, Grid, Shapes};
pub(crate) use layout::{Layout, Segment};
pub(crate) use runs::{ElementMask, Run, Slabs, cell_count, select};
