//! One dataset as a value of its own, and its way into and out of Arrow batches.

mod array;
mod attributes;
mod decode;
mod encode;
mod record_batch;

pub use array::{Dimension, NdArray};
pub use attributes::Attributes;
pub(crate) use decode::AttributeColumns;
pub use decode::{NullRow, decode_batch, decode_column};
pub use encode::{encode_column, encode_mixed, encode_uniform};
pub use record_batch::NdRecordBatch;

#[cfg(test)]
mod tests;
