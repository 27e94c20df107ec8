//! What a lazy view of many datasets reads: their outlines at once, and later some of their cells.

mod boxes;
mod outlines;

pub use boxes::CellBox;
pub use outlines::{OutlinedRow, Outlines};
