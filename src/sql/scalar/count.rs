//! `nd_count`

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array};
use arrow::datatypes::DataType;
use datafusion::common::Result;

use super::definition::Definition;
use super::operands::{child, item_type, span};
use super::reduce::present;
use crate::nd::VALUES;
use crate::sql::help::Help;
use crate::table::predicate::StatsUse;

pub(super) static DEFINITION: Definition = Definition {
    help: Help {
        name: "nd_count",
        syntax: "nd_count(variable)",
        description: "The number of elements that are neither NaN nor null.",
        example: "SELECT nd_count(nd_array([1.0, NULL, 3.0], ['depth'], [3]))",
    },
    arity: 1..=1,
    reads: Some(&[VALUES]),
    stats: StatsUse::Nothing,
    fallible: false,
    returns: |types| item_type(&types[0], VALUES).map(|_| DataType::Int64),
    invoke,
};

fn invoke(args: &[ArrayRef]) -> Result<ArrayRef> {
    let values = child(&args[0], VALUES)?;
    let present = present(values.values());
    let count = |row| {
        let cells = span(&values, row);
        let missing = present.as_ref().map_or(0, |present| {
            present.slice(cells.start, cells.len()).null_count()
        });
        (cells.len() - missing) as i64
    };
    let counts = (0..values.len()).map(|row| values.is_valid(row).then(|| count(row)));
    Ok(Arc::new(counts.collect::<Int64Array>()))
}
