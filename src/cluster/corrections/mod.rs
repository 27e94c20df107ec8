//! Faults of Ballista that we work around, one a file.
//!
//! `python/tests/test_cluster_answers.py` and `test_cluster_faults.py` show them.

mod dropped_limits;
mod empty_relations;
mod finished_jobs;
mod hash_joins;
mod idle_tasks;
mod leaked_slots;
mod lost_executor;
mod lost_input;
mod lost_result;
mod nested_loop_joins;
mod null_aware_joins;
mod refused_tasks;
mod result_types;
mod reversed_windows;
mod scalar_subqueries;
mod shuffled_order;
mod stuck_jobs;
mod unsendable_plans;
mod window_clauses;

pub(super) use dropped_limits::RestoreLimits;
pub(super) use empty_relations::keep_empty_columns;
pub(super) use finished_jobs::{forget_finished_jobs, keep_metrics};
pub(super) use hash_joins::avoid_hash_joins;
pub(super) use idle_tasks::keep_offering_tasks;
pub(super) use leaked_slots::CountRunningTasks;
pub(super) use lost_input::ReportLostInput;
pub(super) use lost_result::with_reruns;
pub(super) use nested_loop_joins::ProbeInOneTask;
pub(super) use null_aware_joins::spell_out_not_in;
pub(super) use refused_tasks::Launcher;
pub(super) use scalar_subqueries::{at_most_one_row, count_subquery_rows};
pub(super) use shuffled_order::SortAfterShuffle;
pub(super) use unsendable_plans::RefuseUnsendable;
pub(super) use window_clauses::refuse_lost_window_clauses;
