//! The one predicate translator: from an expression to an exact filter, a stats filter and a
//! remainder. It does no I/O.

mod element_test;
mod paths;
mod prune;
mod stats_filter;
#[cfg(test)]
mod tests;
mod translate;

pub(crate) use element_test::{ANY_FUNCTION, ElementTest};
pub(crate) use paths::{FieldsRead, GET_FIELD, references};
pub(crate) use prune::parse_prune;
pub(crate) use stats_filter::StatsFilter;
pub(crate) use translate::{Meaning, Translation, Translator};
