//! Partial aggregation inside a points scan.
//!
//! DataFusion hashes a key and updates an accumulator for every row. Neighbouring cells mostly
//! share their key, so the scan looks a key up once per stretch of cells, and reduces the stretch
//! with vector instructions.

mod coded_keys;
mod exec;
mod expressions;
mod groups;
mod measure;
mod partial;
mod reduce;
mod rounding;
mod state;
mod stretch;
mod unseen;

pub(crate) use exec::PointsAggregateExec;
pub(crate) use measure::AggregateKind;
pub(crate) use state::Aggregation;
