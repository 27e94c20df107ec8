//! The way from cells to values that were computed at their own shape.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::take;

use crate::Result;
use crate::nd::broadcast::{CellMap, Segment, entries_at, gather, keys_or, positions};

pub(crate) struct Domain {
    /// Leads to the values, or else to the codes.
    pub cell_map: Arc<CellMap>,
    /// Each names a value. The last value is that of a missing code.
    pub codes: Option<ArrayRef>,
}

impl Domain {
    /// The one of `values` that each cell has. `segments` are those of the cells in our map.
    pub(crate) fn spread(&self, values: &dyn Array, segments: &[Segment]) -> Result<ArrayRef> {
        let Some(codes) = &self.codes else {
            // `gather` would unpack a result whose type is a dictionary.
            return match values.as_any_dictionary_opt() {
                Some(_) => Ok(take(values, &positions(segments), None)?),
                None => gather(values, segments),
            };
        };
        let (codes, last) = (gather(codes, segments)?, values.len() - 1);
        match codes.null_count() > 0 && values.is_valid(last) {
            true => entries_at(values, &keys_or(&codes, last)?),
            false => entries_at(values, &codes),
        }
    }
}
