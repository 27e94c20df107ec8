//! Window functions whose partitions are made of long stretches of rows, as those of a profile are.
//!
//! DataFusion sorts all rows by the keys of the partitions, and then goes from row to row. Here only
//! the stretches are sorted by those keys, and each partition is ordered and computed on its own.

mod collect;
mod exec;
mod stretches;

pub(crate) use exec::WindowExec;
