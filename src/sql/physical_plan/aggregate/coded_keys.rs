//! Finds the groups of cells by their codes, where the keys depend on one column with a dictionary.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, UInt32Type};
use datafusion::physical_plan::aggregates::group_values::GroupValues;

use super::stretch::Stretch;
use crate::Result;
use crate::nd::broadcast::{Run, cell_count};
use crate::sql::physical_plan::points::Loaded;

const UNSEEN: u32 = u32::MAX;

pub(super) struct CodedKeys {
    column: usize,
    /// The group of each code, and last that of null.
    groups: Vec<u32>,
}

impl CodedKeys {
    /// `None` unless `column` has codes, and they repeat.
    pub(super) fn new(loaded: &Loaded, column: usize) -> Option<Self> {
        let entries = loaded.dictionary(column)?.values().len();
        (4 * entries <= cell_count(&loaded.runs)).then(|| Self {
            column,
            groups: vec![UNSEEN; entries + 1],
        })
    }

    /// The groups of the cells of `runs`. Keys are computed once for a code, from one of them.
    pub(super) fn assign(
        &mut self,
        loaded: &Loaded,
        runs: &[Run],
        values: &mut dyn GroupValues,
        keys_of: impl Fn(&[Run]) -> Result<Vec<ArrayRef>>,
    ) -> Result<Vec<Stretch>> {
        let codes = cast(&loaded.codes(self.column, runs)?, &DataType::UInt32)?;
        let mut slots = codes.as_primitive::<UInt32Type>().values().to_vec();
        if let Some(nulls) = codes.nulls() {
            let null = self.groups.len() as u32 - 1;
            (!nulls.inner())
                .set_indices()
                .for_each(|cell| slots[cell] = null);
        }

        let (mut examples, mut unseen, mut rest) = (Vec::new(), Vec::new(), slots.as_slice());
        for run in runs {
            let own;
            (own, rest) = rest.split_at(run.len());
            for (cell, slot) in own.iter().enumerate() {
                if self.groups[*slot as usize] == UNSEEN {
                    self.groups[*slot as usize] = 0;
                    unseen.push(*slot as usize);
                    run.part(cell, 1).push_onto(&mut examples);
                }
            }
        }
        if !unseen.is_empty() {
            let mut found = Vec::new();
            values.intern(&keys_of(&examples)?, &mut found)?;
            for (slot, group) in unseen.into_iter().zip(found) {
                self.groups[slot] = group as u32;
            }
        }

        slots
            .iter_mut()
            .for_each(|slot| *slot = self.groups[*slot as usize]);
        let stretches = slots.chunk_by(u32::eq).map(|cells| Stretch {
            len: cells.len() as u32,
            group: cells[0],
        });
        Ok(stretches.collect())
    }
}
