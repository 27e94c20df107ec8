//! The table providers: the two views of a table, its attributes, and the result of a change or a listing.

mod attributes;
mod datasets;
mod deferred;
mod dimensions;
mod enclosed;
mod points;
mod points_columns;
mod used_names;
mod versions;

pub(crate) use attributes::AttributesTable;
pub use datasets::DatasetsTable;
pub(crate) use deferred::DeferredTable;
pub(crate) use dimensions::Dimensions;
pub(crate) use enclosed::enclosed;
pub use points::{PointsOptions, PointsTable};
pub(crate) use used_names::UsedNames;
pub(crate) use versions::HandsValuesOn;
