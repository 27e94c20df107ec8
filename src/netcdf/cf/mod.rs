//! The CF conventions, applied in the order and with the arithmetic of `xarray.open_dataset`.
//! Where that fails or loses a value, they give what the file means.

mod attrs;
mod compound;
mod dataset;
mod fills;
mod group;
mod layout;
mod meaning;
mod numbers;
mod numeric;
mod text;
mod time;
mod variable;

pub(super) use dataset::Decoder;
pub use meaning::{Meaning, meant_row};
