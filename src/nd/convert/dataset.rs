//! A dataset before its conversion, and the row after it.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;

use super::dates::Dates;
use super::json::Entries;
use super::tagged::Tagged;
use super::text::TextForm;
use crate::nd::Notes;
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
    /// The groups below it by path, parents first. Their variables are called `path/name`.
    pub groups: Entries<Group>,
    /// What else it takes to write its NetCDF file again, as `docs/record.md` specifies.
    pub layout: Option<Tagged>,
}

/// What a group has beside its variables.
#[derive(Debug, Clone, Default)]
pub struct Group {
    /// Its attributes.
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
    /// How SQL is to see it otherwise.
    pub shown: Shown,
}

/// Where a file means something else than xarray gives.
#[derive(Debug, Clone, Default)]
pub struct Shown {
    /// The elements that are not to be NULL.
    pub valid: Option<NullBuffer>,
    /// The type of the integers that the valid floats stand for.
    pub integers: Option<DataType>,
    /// The dates that the numbers stand for.
    pub dates: Option<Dates>,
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
    /// Those of a compound type.
    Fields(Vec<Field>),
}

/// A field of a compound type that has no fields itself.
#[derive(Debug, Clone)]
pub struct Field {
    /// With dots between the names of nested fields.
    pub name: String,
    /// That of the field in one element.
    pub shape: Vec<u32>,
    /// NumPy's type of the values.
    pub dtype: Tagged,
    /// Those of all elements.
    pub values: Values,
}

/// The value of an attribute.
#[derive(Debug, Clone)]
pub enum Attribute {
    /// Text, which a table changes only if it is a numeral.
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
    /// What its conversion has renamed or reinterpreted. No table stores this.
    pub notes: Notes,
}

impl Row {
    /// A row without notes.
    pub fn new(data: NdRecordBatch, record: Option<Arc<[u8]>>) -> Self {
        let notes = Notes::default();
        Self {
            data,
            record,
            notes,
        }
    }
}
