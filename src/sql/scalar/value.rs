//! `nd_value`

use arrow::array::{Array, ArrayRef, BooleanArray, UInt64Array};
use arrow::compute::{nullif, take};
use arrow::datatypes::DataType;
use datafusion::common::{Result, exec_err};

use super::definition::Definition;
use super::operands::{Dimensions, child, expect_integer, integers, item_type};
use super::reduce::present;
use crate::nd::{DIM_NAMES, DIM_SIZES, VALUES};
use crate::sql::help::Help;
use crate::table::predicate::StatsUse;

pub(super) static DEFINITION: Definition = Definition {
    help: Help {
        name: "nd_value",
        syntax: "nd_value(variable, index...)",
        description: "One element, by one zero-based index per dimension; a negative index counts \
                      from the end. NULL for NaN and for an index out of range.",
        example: "SELECT nd_value(nd_array([1, 2, 3, 4, 5, 6], ['y', 'x'], [2, 3]), 1, 0)",
    },
    arity: 1..=usize::MAX,
    reads: Some(&[VALUES, DIM_NAMES, DIM_SIZES]),
    stats: StatsUse::Nothing,
    fallible: true,
    returns,
    invoke,
};

fn returns(types: &[DataType]) -> Result<DataType> {
    let values = item_type(&types[0], VALUES)?;
    for index in &types[1..] {
        expect_integer(index, "an index")?;
    }
    Ok(values.clone())
}

fn invoke(args: &[ArrayRef]) -> Result<ArrayRef> {
    let values = child(&args[0], VALUES)?;
    let dimensions = Dimensions::new(&args[0])?;
    let indices = args[1..].iter().map(|index| integers(index));
    let indices = indices.collect::<Result<Vec<_>>>()?;

    let position = |row: usize| {
        if values.is_null(row) {
            return Ok(None);
        }
        let (cells, sizes) = (dimensions.cells(&values, row)?, dimensions.sizes(row));
        if sizes.len() != indices.len() {
            return exec_err!(
                "nd_value needs one index for each of the dimensions {:?}, but got {}",
                dimensions.names(row).collect::<Vec<_>>(),
                indices.len()
            );
        }
        if cells.is_empty() {
            return Ok(None);
        }
        let offset = indices.iter().zip(sizes).try_fold(0, |at, (index, &size)| {
            let size = i64::from(size);
            let index = index.is_valid(row).then(|| index.value(row))?;
            let inside = (-size..size).contains(&index);
            inside.then(|| at * size + index.rem_euclid(size))
        });
        Ok(offset.map(|offset| cells.start as u64 + offset as u64))
    };
    let positions: UInt64Array = (0..values.len()).map(position).collect::<Result<_>>()?;
    let elements = take(values.values(), &positions, None)?;
    Ok(match present(&elements) {
        Some(present) => nullif(&elements, &BooleanArray::new(!present.inner(), None))?,
        None => elements,
    })
}
