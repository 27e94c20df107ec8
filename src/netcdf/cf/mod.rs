//! The CF conventions, applied in the order and with the arithmetic of `xarray.open_dataset`.

mod attrs;
mod dataset;
mod numbers;
mod text;
mod time;
mod variable;

pub(super) use dataset::Decoder;
