//! The values of a column as they are stored, before they are broadcast.

use arrow::array::{Array, ArrayRef};

/// The flat elements of a column, before they are broadcast.
pub(crate) enum Elements {
    /// Those of a large variable, in which NaN is missing.
    WithNan(ArrayRef),
    /// As SQL sees them.
    Plain(ArrayRef),
    /// 0, 1, 2 and so on.
    Counting,
}

impl Elements {
    pub(super) fn stored(&self) -> Option<&ArrayRef> {
        match self {
            Self::WithNan(array) | Self::Plain(array) => Some(array),
            Self::Counting => None,
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.stored().map_or(0, Array::get_array_memory_size)
    }
}
