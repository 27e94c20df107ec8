//! Faults of DataFusion that we work around, one a file.
//!
//! Each file has a test that a plain DataFusion still has the fault. When that fails after an
//! upgrade, the file can go.

mod far_time_rounding;
mod fatal_refusals;
mod ignored_clauses;
mod in_subquery;
mod large_groups;
mod leaf_pushdown;
#[cfg(test)]
mod plain_session;
mod prepared_rewrites;
mod sliced_batches;
mod struct_casts;
mod time_literals;
mod wrapped_node;

pub(crate) use far_time_rounding::extend_to_far_times;
pub(crate) use fatal_refusals::SpillPool;
pub(crate) use ignored_clauses::{refuse_ignored_clauses, refuse_ignored_conditions};
pub(crate) use in_subquery::join_in_subqueries;
pub(crate) use large_groups::SpareLargeGroups;
pub(crate) use leaf_pushdown::local_plan;
#[cfg(feature = "cluster")]
pub(crate) use leaf_pushdown::without_leaf_pushdown;
pub(crate) use prepared_rewrites::RewritePrepared;
pub(crate) use sliced_batches::{CopyKeptSlices, without_slices};
pub(crate) use struct_casts::without_lossy_casts;
pub(crate) use time_literals::TimeLiterals;
