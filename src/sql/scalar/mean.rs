//! `nd_mean`

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array};
use arrow::datatypes::DataType;
use datafusion::common::{Result, plan_err};

use super::definition::Definition;
use super::operands::{cast, child, item_type};
use super::reduce::{float_totals, integer_totals};
use crate::nd::VALUES;
use crate::sql::help::Help;
use crate::table::predicate::StatsUse;

pub(super) static DEFINITION: Definition = Definition {
    help: Help {
        name: "nd_mean",
        syntax: "nd_mean(variable)",
        description: "The mean of the elements that are neither NaN nor null: a float64 for \
                      numbers, a time for times. NULL if there are none.",
        example: "SELECT nd_mean(nd_array([1.0, 2.0, NULL], ['depth'], [3]))",
    },
    arity: 1..=1,
    reads: Some(&[VALUES]),
    stats: StatsUse::Nothing,
    fallible: false,
    returns: |types| mean_type(item_type(&types[0], VALUES)?),
    invoke,
};

fn mean_type(values: &DataType) -> Result<DataType> {
    Ok(match values {
        DataType::Timestamp(..) | DataType::Duration(_) => values.clone(),
        DataType::Boolean => DataType::Float64,
        _ if values.is_numeric() => DataType::Float64,
        _ => return plan_err!("values of type {values} have no mean"),
    })
}

fn invoke(args: &[ArrayRef]) -> Result<ArrayRef> {
    let values = child(&args[0], VALUES)?;
    match mean_type(&values.value_type())? {
        DataType::Float64 => {
            let totals = float_totals(&values)?.into_iter();
            let means = totals.map(|total| total.map(|(sum, count)| sum / count as f64));
            Ok(Arc::new(means.collect::<Float64Array>()))
        }
        time => {
            let totals = integer_totals(&values)?.into_iter();
            let means = totals.map(|total| total.map(|(sum, count)| (sum / count as i128) as i64));
            cast(&means.collect::<Int64Array>(), &time)
        }
    }
}
