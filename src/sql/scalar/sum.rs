//! `nd_sum`

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, ListArray, PrimitiveArray};
use arrow::datatypes::{ArrowPrimitiveType, DataType, Int64Type, UInt64Type};
use datafusion::common::{Result, exec_datafusion_err, plan_err};

use super::definition::Definition;
use super::operands::{cast, child, item_type};
use super::reduce::{float_totals, integer_totals};
use crate::nd::VALUES;
use crate::sql::help::Help;
use crate::table::predicate::StatsUse;

pub(super) static DEFINITION: Definition = Definition {
    help: Help {
        name: "nd_sum",
        syntax: "nd_sum(variable)",
        description: "The sum of the elements that are neither NaN nor null, in 64 bits. \
                      NULL if there are none.",
        example: "SELECT nd_sum(nd_array([1, 2, 3], ['depth'], [3]))",
    },
    arity: 1..=1,
    reads: Some(&[VALUES]),
    stats: StatsUse::Nothing,
    fallible: true,
    returns: |types| sum_type(item_type(&types[0], VALUES)?),
    invoke,
};

fn sum_type(values: &DataType) -> Result<DataType> {
    Ok(match values {
        DataType::Boolean => DataType::Int64,
        DataType::Duration(_) => values.clone(),
        _ if values.is_floating() => DataType::Float64,
        _ if values.is_signed_integer() => DataType::Int64,
        _ if values.is_unsigned_integer() => DataType::UInt64,
        _ => return plan_err!("values of type {values} have no sum"),
    })
}

fn invoke(args: &[ArrayRef]) -> Result<ArrayRef> {
    let values = child(&args[0], VALUES)?;
    match sum_type(&values.value_type())? {
        DataType::Float64 => {
            let sums = float_totals(&values)?.into_iter().map(|t| Some(t?.0));
            Ok(Arc::new(sums.collect::<Float64Array>()))
        }
        DataType::UInt64 => Ok(Arc::new(exact_sums::<UInt64Type>(&values)?)),
        other => cast(&exact_sums::<Int64Type>(&values)?, &other),
    }
}

fn exact_sums<T>(values: &ListArray) -> Result<PrimitiveArray<T>>
where
    T: ArrowPrimitiveType<Native: TryFrom<i128>>,
{
    let narrow = |(sum, _): (i128, usize)| {
        T::Native::try_from(sum)
            .map_err(|_| exec_datafusion_err!("nd_sum: {sum} overflows {}", T::DATA_TYPE))
    };
    integer_totals(values)?
        .into_iter()
        .map(|total| total.map(narrow).transpose())
        .collect()
}
