//! From a dataset as xarray would hold it to a row, by the plain or the lossless rules, and back.
//!
//! `docs/xarray.md` states the rules, and `docs/record.md` the format of the record.

mod amend;
mod coordinates;
mod dataset;
mod dates;
mod hidden;
mod json;
mod lossless;
mod names;
mod outline;
mod plain;
mod record;
mod restore;
mod tagged;
mod text;

pub(crate) use amend::Amended;
pub use amend::AttrChange;
#[cfg(feature = "netcdf")]
pub(crate) use coordinates::is_space;
pub use coordinates::unmarked;
pub(crate) use coordinates::{COORDINATES, words};
pub use dataset::{Attribute, Dataset, Field, Group, Row, Shown, Values, Variable};
#[cfg(feature = "netcdf")]
pub(crate) use dates::LAST_YEAR;
pub use dates::{Date, DateKind, Dates, Dating};
pub use json::Entries;
pub(crate) use json::to_ascii;
pub use lossless::{lossless, with_global_attrs};
#[cfg(feature = "netcdf")]
pub(crate) use names::{free_name, in_group, split_group};
pub(crate) use outline::{Holding, Outlined, outline};
pub use plain::{marked, plain};
pub use record::{Position, layout, position, with_position};
pub(crate) use record::{dating, inflated, spells_numerals, with_column};
pub use restore::{Restored, RestoredVariable, restore};
pub use tagged::Tagged;
#[cfg(feature = "netcdf")]
pub(crate) use tagged::{dtype_of, numbers_in};
pub use text::{Element, Packing, TextForm, TextPacker};
