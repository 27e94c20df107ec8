//! The values of a column as they are stored, before they are broadcast.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};

use crate::Result;
use crate::nd::broadcast::{Segment, gather, nan_to_null, positions};

/// The flat elements of a column, before they are broadcast.
pub(super) enum Elements {
    /// A variable's, in which NaN is missing.
    Values(ArrayRef),
    /// One per dataset.
    PerDataset(ArrayRef),
    /// 0, 1, 2 and so on, up to this many.
    Counting(usize),
}

impl Elements {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Values(array) | Self::PerDataset(array) => array.len(),
            Self::Counting(len) => *len,
        }
    }

    pub(super) fn gather(&self, segments: &[Segment]) -> Result<ArrayRef> {
        match self {
            Self::Values(array) => Ok(nan_to_null(gather(array, segments)?)),
            Self::PerDataset(array) => gather(array, segments),
            Self::Counting(_) => Ok(Arc::new(positions(segments))),
        }
    }

    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Values(array) | Self::PerDataset(array) => array.get_array_memory_size(),
            Self::Counting(_) => 0,
        }
    }
}
