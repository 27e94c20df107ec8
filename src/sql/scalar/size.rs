//! `nd_size`

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array};
use arrow::datatypes::DataType;
use datafusion::common::Result;

use super::definition::Definition;
use super::operands::{Dimensions, expect_text, item_type, texts};
use crate::nd::{DIM_NAMES, DIM_SIZES};
use crate::sql::help::Help;
use crate::table::predicate::StatsUse;

pub(super) static DEFINITION: Definition = Definition {
    help: Help {
        name: "nd_size",
        syntax: "nd_size(variable, dim)",
        description: "The size of one dimension. NULL if the variable does not have it. \
                      Reads no values.",
        example: "SELECT nd_size(nd_array([1, 2, 3, 4, 5, 6], ['y', 'x'], [2, 3]), 'x')",
    },
    arity: 2..=2,
    reads: Some(&[DIM_NAMES, DIM_SIZES]),
    stats: StatsUse::Nothing,
    fallible: false,
    returns,
    invoke,
};

fn returns(types: &[DataType]) -> Result<DataType> {
    item_type(&types[0], DIM_SIZES)?;
    expect_text(&types[1], "dim")?;
    Ok(DataType::Int64)
}

fn invoke(args: &[ArrayRef]) -> Result<ArrayRef> {
    let dimensions = Dimensions::new(&args[0])?;
    let names = texts(&args[1])?;
    let sizes = names.iter().enumerate().map(|(row, name)| {
        let axis = dimensions.axis(row, name.filter(|_| args[0].is_valid(row))?)?;
        Some(i64::from(dimensions.sizes(row)[axis]))
    });
    Ok(Arc::new(sizes.collect::<Int64Array>()))
}
