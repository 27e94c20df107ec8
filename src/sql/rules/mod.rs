//! Our own rewrites of plans, one a file. `install.rs` adds them to a session.

mod aggregate_in_scan;
mod compute_in_scan;
mod estimate_join_inputs;
mod hint_scans;
mod lower_to_any;
mod sample_in_bulk;
mod window_by_stretches;

pub(crate) use aggregate_in_scan::AggregateInScan;
pub(crate) use compute_in_scan::ComputeInScan;
pub(crate) use estimate_join_inputs::EstimateJoinInputs;
pub(crate) use hint_scans::HintScans;
pub(crate) use lower_to_any::{LowerValueTests, lower};
pub(crate) use sample_in_bulk::SampleInBulk;
pub(crate) use window_by_stretches::WindowByStretches;
