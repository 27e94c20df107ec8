//! Lance's repetition and definition levels, for a list inside a struct.
//!
//! There is one level per item, and one per row without items. A repetition level above zero
//! starts a row. A definition level above zero names the innermost layer that is null or empty.

use arrow::buffer::{BooleanBuffer, ScalarBuffer};
use lance_encoding::buffer::LanceBuffer;
use lance_encoding::compression::BlockDecompressor;
use lance_encoding::format::metadata::RepDefLayer;

use crate::nd::any::bits_where;
use crate::{Error, Result};

/// What the definition levels of a page mean.
#[derive(Clone, Copy, Debug)]
pub(super) struct Nesting {
    /// Levels up to this one stand for an item: 1 if items may be null.
    last_visible: u16,
    /// The level of an empty list. Those of null lists and null structs are the others.
    empty: Option<u16>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct RowStart {
    /// The row's first item, counted in the page.
    pub item: usize,
    pub is_present: bool,
}

impl Nesting {
    /// `layers` go from the item outwards.
    pub(super) fn new(layers: &[i32]) -> Option<Self> {
        use RepDefLayer::*;
        let layer = |index: usize| RepDefLayer::try_from(*layers.get(index)?).ok();
        let last_visible = match layer(0)? {
            RepdefAllValidItem => 0,
            RepdefNullableItem => 1,
            _ => return None,
        };
        let empty = match layer(1)? {
            RepdefAllValidList | RepdefNullableList => None,
            RepdefEmptyableList => Some(last_visible + 1),
            RepdefNullAndEmptyList => Some(last_visible + 2),
            _ => return None,
        };
        let in_struct = matches!(layer(2)?, RepdefAllValidItem | RepdefNullableItem);
        (in_struct && layers.len() == 3).then_some(Self {
            last_visible,
            empty,
        })
    }

    pub(super) fn has_null_items(self) -> bool {
        self.last_visible > 0
    }

    /// Appends the rows that start in these levels, whose first item is `first`. Returns the item
    /// after their last.
    pub(super) fn row_starts(
        self,
        repetition: &[u16],
        definition: Option<&[u16]>,
        first: usize,
        starts: &mut Vec<RowStart>,
    ) -> Result<usize> {
        if definition.is_some_and(|definition| definition.len() != repetition.len()) {
            return Err(malformed());
        }
        // A level that is no item is always the only one of its row.
        let mut without_items = 0;
        for index in bits_where(repetition, |level| level != 0).set_indices() {
            let level = definition.map_or(0, |definition| definition[index]);
            starts.push(RowStart {
                item: first + index - without_items,
                is_present: level <= self.last_visible || Some(level) == self.empty,
            });
            without_items += usize::from(level > self.last_visible);
        }
        Ok(first + repetition.len() - without_items)
    }

    /// Which of the `items` items that `definition` describes are not null.
    pub(super) fn valid_items(self, definition: &[u16], items: usize) -> BooleanBuffer {
        if definition.len() == items {
            return bits_where(definition, |level| level == 0);
        }
        let visible = definition
            .iter()
            .filter(|level| **level <= self.last_visible);
        visible.map(|level| *level == 0).collect()
    }
}

/// The `count` levels in `buffer`.
pub(super) fn decompress(
    codec: &dyn BlockDecompressor,
    buffer: LanceBuffer,
    count: u64,
) -> Result<ScalarBuffer<u16>> {
    let levels = codec.decompress(Some(buffer), count)?.as_fixed_width();
    let levels = levels.filter(|levels| levels.data.len() as u64 == 2 * count);
    Ok(levels.ok_or_else(malformed)?.data.borrow_to_typed_slice())
}

pub(super) fn malformed() -> Error {
    Error::Format("a page is malformed".into())
}
