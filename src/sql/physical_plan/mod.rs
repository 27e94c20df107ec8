//! Our plan nodes, and what they share.

mod aggregate;
mod attributes;
mod datasets;
mod deferred;
mod estimate;
mod formulas;
mod leaf_projection;
mod partition_run;
mod points;
mod pushdown;
mod scan;
mod window;

pub(crate) use aggregate::{Aggregation, PointsAggregateExec};
pub(crate) use attributes::{Attribute, AttributesExec, AttributesScan};
pub(crate) use datasets::DatasetsExec;
pub(crate) use deferred::{Deferred, DeferredExec};
pub(crate) use estimate::estimate_rows;
pub(crate) use formulas::{Expression, columns_of, inlined, is_coarse};
pub(crate) use points::{Hint, PointsExec, Ranking};
pub(crate) use pushdown::{Pushdown, column_names, filter_support};
pub(crate) use scan::{Scan, partitions};
pub(crate) use window::WindowExec;
