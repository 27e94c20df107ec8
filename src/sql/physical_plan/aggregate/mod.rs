//! Partial aggregation inside a points scan.
//!
//! DataFusion hashes all keys of every row. Here each key is numbered at its own shape, and the
//! group of a cell follows from those numbers by a table. Neighbouring cells mostly share their
//! group, so the common functions reduce a stretch of them with vector instructions. All others
//! are DataFusion's own accumulators.

mod accumulator;
mod aggregation;
mod exec;
mod groups;
mod measure;
mod moments;
mod numbers;
mod pairs;
mod partial;
mod reduce;
mod state;
mod summary;

pub(crate) use aggregation::Aggregation;
pub(crate) use exec::PointsAggregateExec;
