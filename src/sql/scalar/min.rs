//! `nd_min`

use super::definition::Definition;
use super::reduce;
use crate::nd::VALUES;
use crate::sql::help::Help;
use crate::table::predicate::StatsUse;

pub(super) static DEFINITION: Definition = Definition {
    help: Help {
        name: "nd_min",
        syntax: "nd_min(variable)",
        description: "The least element that is neither NaN nor null. NULL if there is none.",
        example: "SELECT nd_min(nd_array([3.0, 1.0, 2.0], ['depth'], [3]))",
    },
    arity: 1..=1,
    reads: Some(&[VALUES]),
    stats: StatsUse::GivesElement,
    fallible: false,
    returns: reduce::bound_type,
    invoke: |args| Ok(reduce::bounds(&args[0])?.0),
};
