//! `nd_dims`

use arrow::datatypes::DataType;

use super::definition::Definition;
use super::operands::{cast, child, item_type};
use crate::nd::DIM_NAMES;
use crate::sql::help::Help;
use crate::table::predicate::StatsUse;

pub(super) static DEFINITION: Definition = Definition {
    help: Help {
        name: "nd_dims",
        syntax: "nd_dims(variable)",
        description: "The names of the dimensions, as a list. Reads no values.",
        example: "SELECT nd_dims(nd_array([1, 2, 3, 4, 5, 6], ['y', 'x'], [2, 3]))",
    },
    arity: 1..=1,
    reads: Some(&[DIM_NAMES]),
    stats: StatsUse::Nothing,
    fallible: false,
    returns: |types| item_type(&types[0], DIM_NAMES).map(|_| names_type()),
    invoke: |args| cast(&child(&args[0], DIM_NAMES)?, &names_type()),
};

fn names_type() -> DataType {
    DataType::new_list(DataType::Utf8, true)
}
