//! Tests on the elements of a variable: which pass, whether any does, and whether any could.

mod domain;
mod kernels;
mod set;
#[cfg(test)]
mod tests;

pub(crate) use domain::{Literal, Order};
pub(crate) use kernels::{BoundsVerdict, bits_at, bits_where};
pub(crate) use set::{Comparison, ValueSet};
