//! What a writer does under lossless casting, so that a table takes unlike datasets.

mod attributes;
mod placing;
mod siblings;

pub(super) use attributes::{attribute_name, attributes_as_text};
pub(super) use placing::{Placed, Placing};
