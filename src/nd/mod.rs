//! The nd-arrow encoding: one dataset per row, one struct column per variable. No I/O.

pub(crate) mod any;
pub(crate) mod batch;
mod bounds;
pub(crate) mod broadcast;
pub(crate) mod calendar;
mod cast;
mod casting;
mod column;
pub(crate) mod convert;
mod fields;
pub(crate) mod geography;
pub(crate) mod links;
pub(crate) mod look_up;
pub(crate) mod nearest;
mod notes;
mod numeral;
#[doc(hidden)]
pub mod row;
pub(crate) mod simd;
mod text;
mod validate;

pub(crate) use batch::{batch_of, row_bytes};
pub(crate) use bounds::{bounds, has_bounds};
pub(crate) use cast::{cast_leaf, is_exact, widening_can_round};
pub use casting::Casting;
pub(crate) use casting::{can_cast_safely, item_type, type_name};
pub(crate) use column::{Column, item_range, used_items};
pub use fields::{
    ATTRS, DIM_NAMES, DIM_SIZES, GLOBAL_ATTRS, VALUES, attr_fields, global_attrs_field,
    is_variable, value_type, variable_field,
};

pub(crate) use fields::list_of;
pub(crate) use notes::{Note, Notes};
pub(crate) use numeral::Numeral;
pub(crate) use validate::{validate_column, validate_sizes};
