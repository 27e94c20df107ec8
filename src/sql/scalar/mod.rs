//! Scalar functions, one per file.

mod any;
mod array;
mod count;
mod definition;
mod dims;
mod distance;
mod isel;
mod max;
mod mean;
mod min;
mod operands;
mod positions;
mod reduce;
mod sample;
mod shape;
mod size;
mod sum;
mod value;
mod within;

use std::sync::Arc;

use datafusion::logical_expr::ScalarUDF;

use self::definition::Definition;
use crate::table::predicate::{FunctionInfo, StatsUse};

pub(crate) use any::any_function;
pub(crate) use sample::SampleFunction;

/// All but those that must see their constant arguments while they are planned.
static DEFINITIONS: &[&Definition] = &[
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

/// Our scalar functions, for a host that takes them one by one and not through
/// [`with_readers`](crate::sql::with_readers).
pub fn scalar_functions() -> Vec<Arc<ScalarUDF>> {
    let defined = DEFINITIONS.iter().map(|definition| definition.udf());
    let others = [
        any::any_function(),
        distance::function(),
        within::function(),
    ];
    defined.chain(others).collect()
}

/// What a scan may assume about the function of this name.
pub(crate) fn function_info(name: &str) -> FunctionInfo {
    match DEFINITIONS.iter().find(|it| it.help.name == name) {
        Some(&&Definition { reads, stats, .. }) => FunctionInfo { reads, stats },
        None if name == any::NAME => any::INFO,
        None if name == distance::HELP.name => positions::info(StatsUse::Distance),
        None if name == within::HELP.name => positions::info(StatsUse::Within),
        None => FunctionInfo::unknown(name),
    }
}
