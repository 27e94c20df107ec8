//! Tells what to write instead of a common mistake.
//!
//! DataFusion's errors are text, without the expression that caused them. So once a statement has
//! failed, its parts are planned again one by one, to find the smallest that fails. Nothing here
//! refuses a statement.

mod columns;
mod fields;
mod functions;
mod operands;
mod outline;
mod search;
mod tables;
mod whole_arrays;

pub(crate) use search::{
    explain_error, explain_in_condition, explain_in_plan, explain_planning_error,
};
pub(crate) use whole_arrays::{comparisons_of_arrays, explain_failed_aggregate};
