//! The values of a gridded variable at the cells nearest to some points.

mod cells;
mod coordinate;
mod index;

pub(crate) use coordinate::{Coordinate, Scale};
pub(crate) use index::{Sampler, Sampling};
