//! `nd_isel`

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Int64Array, ListArray, MutableArrayData, StructArray, UInt32Array,
    make_array,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;
use datafusion::common::{Result, exec_err};

use super::definition::Definition;
use super::operands::{
    Dimensions, cast, child, expect_integer, expect_text, integers, item_type, product, texts,
};
use crate::nd::{DIM_NAMES, DIM_SIZES, VALUES};
use crate::sql::help::Help;
use crate::table::predicate::StatsUse;

pub(super) static DEFINITION: Definition = Definition {
    help: Help {
        name: "nd_isel",
        syntax: "nd_isel(variable, dim, start, stop)",
        description: "The slice start:stop along one dimension, as in Python: zero-based, without \
                      stop, negative from the end, and NULL for an open end. Keeps the attributes.",
        example: "SELECT nd_isel(nd_array([1, 2, 3, 4, 5, 6], ['y', 'x'], [2, 3]), 'x', 0, 2)",
    },
    arity: 4..=4,
    reads: None,
    stats: StatsUse::Nothing,
    fallible: true,
    returns,
    invoke,
};

fn returns(types: &[DataType]) -> Result<DataType> {
    for list in [VALUES, DIM_NAMES, DIM_SIZES] {
        item_type(&types[0], list)?;
    }
    expect_text(&types[1], "dim")?;
    expect_integer(&types[2], "start")?;
    expect_integer(&types[3], "stop")?;
    Ok(types[0].clone())
}

fn invoke(args: &[ArrayRef]) -> Result<ArrayRef> {
    let variable = &args[0];
    let (values, size_lists) = (child(variable, VALUES)?, child(variable, DIM_SIZES)?);
    let dimensions = Dimensions::new(variable)?;
    let (dims, starts, stops) = (texts(&args[1])?, integers(&args[2])?, integers(&args[3])?);

    let source = values.values().to_data();
    let mut kept = MutableArrayData::new(vec![&source], false, 0);
    let mut lengths = vec![0; variable.len()];
    let mut ranks = vec![0; variable.len()];
    let mut new_sizes = Vec::new();
    for row in (0..variable.len()).filter(|&row| values.is_valid(row)) {
        let dim = dims.is_valid(row).then(|| dims.value(row));
        let Some(axis) = dim.and_then(|dim| dimensions.axis(row, dim)) else {
            return exec_err!(
                "nd_isel: {} is not among the dimensions {:?}",
                dim.unwrap_or("NULL"),
                dimensions.names(row).collect::<Vec<_>>()
            );
        };
        let (cells, sizes) = (dimensions.cells(&values, row)?, dimensions.sizes(row));
        let slice = slice(&starts, &stops, row, sizes[axis]);
        let before = kept.len();
        if !cells.is_empty() {
            let stride = product(&sizes[axis + 1..]);
            for block in cells.step_by(stride * sizes[axis] as usize) {
                kept.extend(0, block + slice.start * stride, block + slice.end * stride);
            }
        }
        lengths[row] = kept.len() - before;
        ranks[row] = sizes.len();
        let first = new_sizes.len();
        new_sizes.extend_from_slice(sizes);
        new_sizes[first + axis] = slice.len() as u32;
    }

    let (fields, mut columns, nulls) = variable.as_struct().clone().into_parts();
    let mut replace = |name, old: ListArray, lengths: Vec<usize>, items: ArrayRef| -> Result<()> {
        let items = cast(&items, &old.value_type())?;
        let offsets = OffsetBuffer::from_lengths(lengths);
        // Children are null where the variable is, as `get_field` looks at them alone.
        let (item, _, _, nulls) = old.into_parts();
        if let Some((index, _)) = fields.find(name) {
            columns[index] = Arc::new(ListArray::try_new(item, offsets, items, nulls)?);
        }
        Ok(())
    };
    replace(VALUES, values, lengths, make_array(kept.freeze()))?;
    let new_sizes = Arc::new(UInt32Array::from(new_sizes));
    replace(DIM_SIZES, size_lists, ranks, new_sizes)?;
    Ok(Arc::new(StructArray::try_new(fields, columns, nulls)?))
}

fn slice(starts: &Int64Array, stops: &Int64Array, row: usize, size: u32) -> Range<usize> {
    let size = i64::from(size);
    let end = |ends: &Int64Array, open: i64| match ends.is_valid(row).then(|| ends.value(row)) {
        None => open,
        Some(index) if index < 0 => (index + size).max(0),
        Some(index) => index.min(size),
    };
    let start = end(starts, 0);
    start as usize..end(stops, size).max(start) as usize
}
