//! Checks and unpacks the arguments of scalar functions.
//!
//! An nd argument may be cut down to the children that a function reads, and may have been put
//! together by hand with `named_struct`, so nothing about it is taken on trust.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, ListArray, StringArray, UInt32Array};
use arrow::buffer::NullBuffer;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Int64Type, UInt32Type};
use datafusion::common::{Result, exec_datafusion_err, exec_err, plan_err};

use crate::nd::{DIM_NAMES, DIM_SIZES, VALUES};

/// The item type of the list `child` of an nd value.
pub(super) fn item_type<'a>(variable: &'a DataType, child: &str) -> Result<&'a DataType> {
    if let DataType::Struct(fields) = variable
        && let Some((_, field)) = fields.find(child)
        && let DataType::List(item) = field.data_type()
    {
        return Ok(item.data_type());
    }
    plan_err!("expected a variable of nd_datasets or a result of nd_array, got {variable}")
}

pub(super) fn is_text(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => is_text(values),
        other => other.is_string(),
    }
}

pub(super) fn expect_text(data_type: &DataType, what: &str) -> Result<()> {
    if !is_text(data_type) && !data_type.is_null() {
        return plan_err!("{what} must be text, not {data_type}");
    }
    Ok(())
}

pub(super) fn expect_integer(data_type: &DataType, what: &str) -> Result<()> {
    if !data_type.is_integer() && !data_type.is_null() {
        return plan_err!("{what} must be an integer, not {data_type}");
    }
    Ok(())
}

/// A cast that fails on a value that does not fit, where Arrow's default gives null.
pub(super) fn cast(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    let strict = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    Ok(cast_with_options(array, to, &strict)?)
}

pub(super) fn texts(array: &dyn Array) -> Result<StringArray> {
    Ok(cast(array, &DataType::Utf8)?.as_string().clone())
}

pub(super) fn integers(array: &dyn Array) -> Result<Int64Array> {
    let integers = cast(array, &DataType::Int64)?;
    Ok(integers.as_primitive::<Int64Type>().clone())
}

/// The list `child` of an nd column, null where the variable is absent.
pub(super) fn child(variable: &dyn Array, child: &str) -> Result<ListArray> {
    let list = variable
        .as_struct_opt()
        .and_then(|variable| variable.column_by_name(child))
        .and_then(|list| list.as_list_opt::<i32>())
        .ok_or_else(|| exec_datafusion_err!("the nd value has no list `{child}`"))?;
    let (item, offsets, values, nulls) = list.clone().into_parts();
    let nulls = NullBuffer::union(variable.nulls(), nulls.as_ref());
    Ok(ListArray::try_new(item, offsets, values, nulls)?)
}

/// Where the items of a row lie in the values of its list.
pub(super) fn span(list: &ListArray, row: usize) -> Range<usize> {
    let offsets = list.value_offsets();
    offsets[row] as usize..offsets[row + 1] as usize
}

/// The dimensions of each row of an nd column.
pub(super) struct Dimensions {
    name_lists: ListArray,
    size_lists: ListArray,
    names: StringArray,
    sizes: UInt32Array,
}

impl Dimensions {
    pub(super) fn new(variable: &dyn Array) -> Result<Self> {
        let name_lists = child(variable, DIM_NAMES)?;
        let size_lists = child(variable, DIM_SIZES)?;
        let sizes = cast(size_lists.values(), &DataType::UInt32)?;
        let dimensions = Self {
            names: texts(name_lists.values())?,
            sizes: sizes.as_primitive::<UInt32Type>().clone(),
            name_lists,
            size_lists,
        };
        let ragged = |row| dimensions.names(row).len() != dimensions.sizes(row).len();
        if (0..variable.len()).any(|row| variable.is_valid(row) && ragged(row)) {
            return exec_err!("an nd value has different numbers of dimension names and sizes");
        }
        Ok(dimensions)
    }

    pub(super) fn names(&self, row: usize) -> impl ExactSizeIterator<Item = &str> {
        span(&self.name_lists, row).map(|index| self.names.value(index))
    }

    pub(super) fn sizes(&self, row: usize) -> &[u32] {
        &self.sizes.values()[span(&self.size_lists, row)]
    }

    pub(super) fn axis(&self, row: usize, name: &str) -> Option<usize> {
        self.names(row).position(|other| other == name)
    }

    /// Where the cells of a row lie in `values`, once their number is known to match the shape.
    pub(super) fn cells(&self, values: &ListArray, row: usize) -> Result<Range<usize>> {
        let (cells, sizes) = (span(values, row), self.sizes(row));
        if product(sizes) != cells.len() {
            return exec_err!(
                "an nd value of shape {sizes:?} has {} {VALUES}",
                cells.len()
            );
        }
        Ok(cells)
    }
}

pub(super) fn product(sizes: &[u32]) -> usize {
    let sizes = sizes.iter().map(|&size| size as usize);
    sizes.fold(1, usize::saturating_mul)
}
