//! Turns one leaf into pages, each in the encoding that suits its data.
//!
//! The pages are Lance's, and so are the codecs. Its own writer cannot be made to serve: it has no
//! dictionary for values of up to 32 bits, spends two bytes on each item of a constant list, and
//! cuts a list that some row lacks into pages of 65,535 items, each with a dictionary of its own.

mod by_lance;
mod choice;
mod codec;
mod dictionary;
mod items;
mod layout;
mod leaf;
mod levels;
mod nesting;
mod span;

pub(super) use leaf::Leaf;
