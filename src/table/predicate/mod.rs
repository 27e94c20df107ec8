//! Conditions: parsing them, the one translator that splits them into an exact filter, a stats
//! filter and a remainder, and the one evaluator. No I/O.

mod condition;
mod element_test;
mod functions;
mod lance_sql;
mod parse;
mod paths;
mod prune;
mod regions;
mod stats_filter;
#[cfg(test)]
mod tests;
mod text_limits;
mod translate;

pub(crate) use condition::{Compiler, Condition, is_true, narrow_in_turns, true_among};
pub(crate) use element_test::ElementTest;
pub(crate) use functions::{FunctionInfo, StatsUse};
pub(crate) use lance_sql::parse_lance_filter;
pub(crate) use paths::GET_FIELD;
pub(crate) use prune::parse_prune;
pub(crate) use stats_filter::StatsFilter;
pub(crate) use text_limits::TextLimits;
pub(crate) use translate::{Meaning, Translation, Translator, compares_alike};
