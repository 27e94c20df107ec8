//! `nd_shape`

use arrow::datatypes::DataType;

use super::definition::Definition;
use super::operands::{cast, child, item_type};
use crate::nd::DIM_SIZES;
use crate::sql::help::Help;
use crate::table::predicate::StatsUse;

pub(super) static DEFINITION: Definition = Definition {
    help: Help {
        name: "nd_shape",
        syntax: "nd_shape(variable)",
        description: "The sizes of the dimensions, as a list. Reads no values.",
        example: "SELECT nd_shape(nd_array([1, 2, 3, 4, 5, 6], ['y', 'x'], [2, 3]))",
    },
    arity: 1..=1,
    reads: Some(&[DIM_SIZES]),
    stats: StatsUse::Nothing,
    fallible: false,
    returns: |types| item_type(&types[0], DIM_SIZES).map(|_| shape_type()),
    invoke: |args| cast(&child(&args[0], DIM_SIZES)?, &shape_type()),
};

fn shape_type() -> DataType {
    DataType::new_list(DataType::Int64, true)
}
