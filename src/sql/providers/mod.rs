//! The table providers: the two views of a table, and the result of a change or a listing.

mod datasets;
mod deferred;
mod points;
mod points_columns;
mod used_names;
mod versions;

pub use datasets::DatasetsTable;
pub(crate) use deferred::DeferredTable;
pub use points::{PointsOptions, PointsTable};
pub(crate) use used_names::UsedNames;
pub(crate) use versions::HandsValuesOn;
