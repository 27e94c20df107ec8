//! A borrowed view of one variable over many datasets.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, StructArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, UInt32Type};

use super::fields::{ATTRS, DIM_NAMES, DIM_SIZES, VALUES};
use crate::{Error, Result};

/// The children of a variable's struct array.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Column<'a> {
    pub values: &'a ListArray,
    pub dim_names: &'a ListArray,
    pub dim_sizes: &'a ListArray,
    pub attrs: Option<&'a StructArray>,
    /// Null where the dataset lacks the variable.
    pub nulls: Option<&'a NullBuffer>,
}

impl<'a> Column<'a> {
    /// Checks the types of the children, but not their contents.
    pub fn new(array: &'a dyn Array) -> Result<Self> {
        Self::view(array).ok_or_else(|| {
            Error::Format(format!(
                "expected an nd array, a struct of values (List), dim_names (List of Utf8), \
                 dim_sizes (List of UInt32) and optional attrs (Struct), but got {}",
                array.data_type()
            ))
        })
    }

    fn view(array: &'a dyn Array) -> Option<Self> {
        let parent = array.as_struct_opt()?;
        let list = |name| parent.column_by_name(name)?.as_list_opt::<i32>();
        let of = |name, item| list(name).filter(|list| *list.values().data_type() == item);
        Some(Self {
            values: list(VALUES)?,
            dim_names: of(DIM_NAMES, DataType::Utf8)?,
            dim_sizes: of(DIM_SIZES, DataType::UInt32)?,
            attrs: match parent.column_by_name(ATTRS) {
                Some(attrs) => Some(attrs.as_struct_opt()?),
                None => None,
            },
            nulls: parent.nulls(),
        })
    }

    /// Whether the dataset in `row` has the variable.
    pub fn is_present(&self, row: usize) -> bool {
        self.nulls.is_none_or(|nulls| nulls.is_valid(row))
    }

    /// The sizes of the dimensions in `row`.
    pub fn sizes(&self, row: usize) -> &'a [u32] {
        let sizes = self.dim_sizes.values().as_primitive::<UInt32Type>();
        &sizes.values()[item_range(self.dim_sizes, row)]
    }

    /// The names of the dimensions in `row`.
    pub fn names(&self, row: usize) -> impl ExactSizeIterator<Item = &'a str> + Clone + use<'a> {
        let names = self.dim_names.values().as_string::<i32>();
        item_range(self.dim_names, row).map(|index| names.value(index))
    }
}

/// Where the items of `row` lie in `list.values()`.
pub(crate) fn item_range(list: &ListArray, row: usize) -> Range<usize> {
    let offsets = list.value_offsets();
    offsets[row] as usize..offsets[row + 1] as usize
}

/// The items that the rows of a possibly sliced list refer to.
pub(crate) fn used_items(list: &ListArray) -> ArrayRef {
    let offsets = list.value_offsets();
    let (start, end) = (offsets[0] as usize, offsets[list.len()] as usize);
    list.values().slice(start, end - start)
}
