//! From SQL text to a logical plan, for our own sessions and for the functions that take SQL.

mod logical;
mod mistakes;
mod params;
mod parse;
mod paths_as_tables;

pub(crate) use logical::{has_change, plan_query, plan_statement, planning_state, scans};
pub(crate) use mistakes::{
    comparisons_of_arrays, explain_error, explain_failed_aggregate, explain_in_condition,
    explain_in_plan,
};
pub use params::Params;
#[cfg(feature = "shell")]
pub(crate) use parse::split_script;
pub(crate) use parse::{parse_predicate, parse_script};
pub(crate) use paths_as_tables::allow_paths_as_tables;
