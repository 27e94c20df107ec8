//! Computes expressions on loaded cells, each part of them at its own shape.
//!
//! What depends only on coarse columns is computed once for each combination of their elements,
//! and what depends on one column with a dictionary, once for each entry. Only the results are
//! broadcast. This also computes on elements that no matching cell has, so a failure decides
//! nothing: the expression is then computed as it was written, on just those cells.

mod choice;
mod computed;
mod domain;
mod elements;
mod extent;
mod inspect;
mod kernels;
mod loaded;
mod steps;

pub(crate) use computed::{Cells, Computed};
pub(crate) use domain::Domain;
pub(crate) use elements::Elements;
pub(crate) use extent::is_coarse;
pub(crate) use inspect::{Expression, columns_of, has_own_shape, inlined, is_small};
pub(crate) use loaded::{Loaded, Placed};
pub(crate) use steps::{Formula, Formulas, Inputs};
