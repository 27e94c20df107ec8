//! Partial aggregation inside a points scan.
//!
//! DataFusion hashes a key and updates an accumulator for every row. Neighbouring cells mostly
//! share their key, so the scan looks a key up once per stretch of cells, and reduces the stretch
//! with vector instructions.

mod exec;
mod groups;
mod measure;
mod reduce;
mod rounding;
mod rule;

pub(super) use exec::{AggregateScanExec, Aggregation};
pub(super) use measure::Function;
pub(super) use rule::AggregateInScan;
