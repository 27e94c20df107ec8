//! Scalar functions on nd values, one per file.

mod array;
mod count;
mod dims;
mod function;
mod isel;
mod max;
mod mean;
mod min;
mod operands;
mod reduce;
mod shape;
mod size;
mod sum;
mod value;

use std::sync::Arc;

use datafusion::logical_expr::ScalarUDF;

use function::Definition;

static DEFINITIONS: [&Definition; 11] = [
    &array::DEFINITION,
    &count::DEFINITION,
    &dims::DEFINITION,
    &isel::DEFINITION,
    &max::DEFINITION,
    &mean::DEFINITION,
    &min::DEFINITION,
    &shape::DEFINITION,
    &size::DEFINITION,
    &sum::DEFINITION,
    &value::DEFINITION,
];

pub(crate) fn functions() -> impl Iterator<Item = Arc<ScalarUDF>> {
    DEFINITIONS.iter().map(|definition| definition.udf())
}

/// The children of its first argument that a function needs. `None` means all of them.
pub(crate) fn fields_read(function: &str) -> Option<&'static [&'static str]> {
    DEFINITIONS
        .iter()
        .find(|definition| definition.help.name == function)?
        .reads
}
