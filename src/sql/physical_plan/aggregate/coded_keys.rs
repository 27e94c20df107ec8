//! Finds the groups of cells by their codes, where the keys depend on one column with a dictionary.

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::compute::cast;
use arrow::compute::kernels::cmp::neq;
use arrow::datatypes::{DataType, UInt32Type};
use datafusion::physical_plan::aggregates::group_values::GroupValues;

use super::stretch::Stretch;
use super::unseen::{UNSEEN, Unseen};
use crate::nd::broadcast::{Run, cell_count};
use crate::nd::look_up::{are_below, look_up};
use crate::sql::physical_plan::points::Loaded;
use crate::{Error, Result};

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
        let mut slots = codes.as_primitive::<UInt32Type>().values().clone();
        if let Some(nulls) = codes.nulls() {
            let null = self.groups.len() as u32 - 1;
            let slot = |(code, is_valid): (&u32, bool)| if is_valid { *code } else { null };
            slots = slots.iter().zip(nulls).map(slot).collect();
        }
        let mut groups = self.groups_of(&slots)?;
        if !are_below(&groups, UNSEEN as usize) {
            let mut unseen = Unseen::default();
            let cells = runs
                .iter()
                .flat_map(|run| (0..run.len()).map(|cell| run.part(cell, 1)));
            (cells.zip(&slots))
                .for_each(|(cell, slot)| unseen.note(&mut self.groups, *slot as usize, cell));
            unseen.fill(&mut self.groups, values, keys_of)?;
            groups = self.groups_of(&slots)?;
        }
        let (groups, last) = (UInt32Array::from(groups), slots.len() - 1);
        let changes = neq(&groups.slice(0, last), &groups.slice(1, last))?;
        Ok(Stretch::between(changes.values(), |_, cell| {
            groups.value(cell)
        }))
    }

    fn groups_of(&self, slots: &[u32]) -> Result<Vec<u32>> {
        let mut groups = Vec::with_capacity(slots.len());
        look_up(&self.groups, slots, &mut groups)
            .ok_or_else(|| Error::Internal("a code has no entry".into()))?;
        Ok(groups)
    }
}
