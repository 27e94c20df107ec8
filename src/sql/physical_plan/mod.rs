//! Our plan nodes, and what they share.

mod aggregate;
mod datasets;
mod deferred;
mod estimate;
mod leaf_projection;
mod partition_run;
mod points;
mod pushdown;
mod scan;

pub(crate) use aggregate::{AggregateKind, Aggregation, PointsAggregateExec};
pub(crate) use datasets::DatasetsExec;
pub(crate) use deferred::{Deferred, DeferredExec};
pub(crate) use estimate::estimate_rows;
pub(crate) use points::PointsExec;
pub(crate) use pushdown::{Pushdown, column_names, filter_support};
pub(crate) use scan::{Scan, partitions};
