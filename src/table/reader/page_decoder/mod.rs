//! Reads one list leaf straight from Lance's pages, whole rows or parts of them.
//!
//! Lance's reader rebuilds the nesting value by value, always reads a row whole, and expands a
//! dictionary. Here Lance's codecs decompress each mini-block, and the rest is done per
//! block. A leaf with any other kind of page is left to Lance, and so is a read that fails here
//! although its bytes are not known to be wrong.

mod block;
mod block_page;
mod levels;
mod list_leaf;
mod page;
mod rows;
mod sink;
#[cfg(test)]
mod tests;
mod values;

pub(crate) use list_leaf::{Coding, Items, ListLeaf};
