//! Fills in a table of groups, computing the keys of each slot once, from one of its cells.

use arrow::array::ArrayRef;
use datafusion::physical_plan::aggregates::group_values::GroupValues;

use crate::Result;
use crate::nd::broadcast::Run;

/// In a slot whose group is not known yet.
pub(super) const UNSEEN: u32 = u32::MAX;

/// The slots that have come up for the first time, and a cell of each.
#[derive(Default)]
pub(super) struct Unseen {
    slots: Vec<usize>,
    examples: Vec<Run>,
}

impl Unseen {
    /// `cell` must have matched: keys are never computed from elements that a filter dropped.
    #[inline]
    pub(super) fn note(&mut self, groups: &mut [u32], slot: usize, cell: Run) {
        if groups[slot] == UNSEEN {
            groups[slot] = 0;
            self.slots.push(slot);
            cell.push_onto(&mut self.examples);
        }
    }

    /// Gives the noted slots their groups.
    pub(super) fn fill(
        self,
        groups: &mut [u32],
        values: &mut dyn GroupValues,
        keys_of: impl Fn(&[Run]) -> Result<Vec<ArrayRef>>,
    ) -> Result<()> {
        if !self.slots.is_empty() {
            let mut found = Vec::new();
            values.intern(&keys_of(&self.examples)?, &mut found)?;
            for (slot, group) in self.slots.into_iter().zip(found) {
                groups[slot] = group as u32;
            }
        }
        Ok(())
    }
}
