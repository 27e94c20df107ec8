//! A dataset before its conversion, and the row after it.

use std::sync::Arc;

use arrow::array::ArrayRef;

use super::dates::Dates;
use super::json::Entries;
use super::tagged::Tagged;
use super::text::TextForm;
use crate::nd::row::{Dimension, NdRecordBatch};

/// What an `xarray.Dataset` holds.
#[derive(Debug, Clone, Default)]
pub struct Dataset {
    /// The data variables and coordinates, in order.
    pub variables: Vec<Variable>,
    /// The global attributes.
    pub attrs: Entries<Attribute>,
    /// How its file stored it.
    pub encoding: Entries<Tagged>,
}

/// What an `xarray.Variable` holds, and its place in a dataset.
#[derive(Debug, Clone)]
pub struct Variable {
    /// Distinct within the dataset.
    pub name: String,
    /// Outermost first.
    pub dims: Vec<Dimension>,
    /// NumPy's type of the values.
    pub dtype: Tagged,
    /// The name of pandas' type, if that held the text.
    pub pandas: Option<String>,
    /// Flat, in C order.
    pub values: Values,
    /// Its attributes.
    pub attrs: Entries<Attribute>,
    /// How its file stored it.
    pub encoding: Entries<Tagged>,
    /// Whether it is a coordinate.
    pub is_coordinate: bool,
    /// Whether the dataset has an index on it.
    pub has_index: bool,
}

/// The elements of a variable.
#[derive(Debug, Clone)]
pub enum Values {
    /// Booleans, numbers, or times in which NaT is null.
    Plain(ArrayRef),
    /// Text, and what turns it into the original objects.
    Text(ArrayRef, TextForm),
    /// Dates in a calendar of their own.
    Dates(Dates),
}

/// The value of an attribute.
#[derive(Debug, Clone)]
pub enum Attribute {
    /// Text, which a table never changes.
    Text(String),
    /// Anything else, which a table may turn into a wider number or into text.
    Other {
        /// The value itself.
        tagged: Tagged,
        /// One element for SQL to see, unless there is none to show.
        shown: Option<ArrayRef>,
    },
}

/// A dataset as a table stores it.
#[derive(Debug, Clone)]
pub struct Row {
    /// What SQL sees.
    pub data: NdRecordBatch,
    /// The bytes of its record, if it has one.
    pub record: Option<Arc<[u8]>>,
}
