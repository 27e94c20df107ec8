//! From a dataset as xarray would hold it to a row, by the plain or the lossless rules, and back.
//!
//! `docs/xarray.md` states the rules and the format of the record.

mod coordinates;
mod dataset;
mod dates;
mod json;
mod lossless;
mod plain;
mod record;
mod restore;
mod tagged;
mod text;

pub use coordinates::unmarked;
#[cfg(feature = "netcdf")]
pub(crate) use coordinates::{COORDINATES, is_space, words};
pub use dataset::{Attribute, Dataset, Row, Values, Variable};
pub use dates::{Date, DateKind, Dates};
pub use json::Entries;
#[cfg(feature = "netcdf")]
pub(crate) use json::to_ascii;
pub use lossless::{lossless, with_global_attrs};
pub use plain::{marked, plain};
pub(crate) use record::inflated;
pub use record::{Position, position, with_position};
pub use restore::{Restored, RestoredVariable, restore};
pub use tagged::Tagged;
#[cfg(feature = "netcdf")]
pub(crate) use tagged::dtype_of;
pub use text::{Element, Packing, TextForm, TextPacker};
