//! Changes to stored datasets that write no array again, and keep their keys and sources.

mod drop_variables;
mod patch;
mod set_attrs;
