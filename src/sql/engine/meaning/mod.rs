//! Follows the columns of a result back to variables, for their attributes and calendars.
//!
//! The views' own fields have neither. DataFusion would hand them on to values that they do not
//! describe, and every query would have to read them.

mod attributes;
mod calendar;
mod origins;

pub(super) use attributes::with_attributes_in_file;
pub use attributes::{attributes, described_schema};
pub use calendar::calendar;
