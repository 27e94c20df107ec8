//! Faults of DataFusion that we work around, one a file.
//!
//! Each file has a test that a plain DataFusion still has the fault. When that fails after an
//! upgrade, the file can go. `hidden_function`, `optional`, `plain_session`, `rewriting` and
//! `wrapped_node` serve the others.

mod aggregate_inputs;
mod captured_columns;
mod cast_names;
mod correlated_keys;
mod distinct_aggregates;
mod failed_copies;
mod far_time_rounding;
mod fatal_refusals;
mod float_order;
mod grouped_extremes;
mod guarded_filters;
mod hidden_function;
mod idle_rules;
mod ignored_clauses;
mod in_subquery;
mod integer_overflow;
mod large_groups;
mod leaf_pushdown;
mod merged_lists;
mod optional;
#[cfg(test)]
mod plain_session;
mod prepared_rewrites;
mod projection_pushdown;
mod redundant_keys;
mod reversed_aggregates;
mod rewriting;
mod set_multiplicity;
mod sliced_batches;
mod struct_casts;
mod time_literals;
mod time_units;
mod top_groups;
mod unique_columns;
mod unwrapped_casts;
mod wrapped_node;
mod write_failures;
mod year_filters;

pub(crate) use aggregate_inputs::skip_input_check;
pub(crate) use cast_names::plan_with_distinct_casts;
pub(crate) use failed_copies::with_watched_inputs;
pub(crate) use far_time_rounding::extend_to_far_times;
pub(crate) use fatal_refusals::SpillPool;
pub(crate) use float_order::{Nan, beneath_comparable, in_plain_comparisons};
pub(crate) use grouped_extremes::beneath_extreme;
pub(crate) use hidden_function::in_the_open;
pub(crate) use ignored_clauses::{refuse_ignored_clauses, refuse_ignored_conditions};
pub(crate) use integer_overflow::WIDE_SUM;
pub(crate) use large_groups::SpareLargeGroups;
pub(crate) use leaf_pushdown::local_plan;
#[cfg(feature = "cluster")]
pub(crate) use leaf_pushdown::without_leaf_pushdown;
pub(crate) use optional::add_optional;
pub(crate) use prepared_rewrites::{RewritePrepared, prepare_as_written};
pub(crate) use rewriting::is_subquery;
pub(crate) use set_multiplicity::with_counted_copies;
pub(crate) use sliced_batches::{CopyKeptSlices, without_slices};
pub(crate) use struct_casts::without_lossy_casts;
pub(crate) use time_literals::TimeLiterals;
pub(crate) use time_units::{TIME_UNITS, instant_function};
pub(crate) use write_failures::WriteFailure;
pub(crate) use year_filters::YearFilters;
