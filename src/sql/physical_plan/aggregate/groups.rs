//! Assigns stretches of cells to groups.

use arrow::array::{Array, ArrayRef, BooleanArray, BooleanBufferBuilder};
use arrow::buffer::BooleanBuffer;
use arrow::compute::FilterBuilder;
use arrow::compute::kernels::cmp::distinct;
use arrow::datatypes::{DataType, Schema};
use datafusion::logical_expr::EmitTo;
use datafusion::physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion::physical_plan::aggregates::order::GroupOrdering;

use super::coded_keys::CodedKeys;
use super::expressions::CellExprs;
use super::stretch::Stretch;
use super::unseen::{UNSEEN, Unseen};
use crate::nd::broadcast::{CellMap, Run, cell_count};
use crate::sql::physical_plan::points::{Loaded, PointsReader};
use crate::{Error, Result};

/// The groups seen so far.
pub(super) struct Groups {
    keys: CellExprs,
    /// `None` without keys, where all cells are in group 0.
    values: Option<Box<dyn GroupValues>>,
    any_cells: bool,
}

/// A table that saves computing the keys of each cell.
pub(super) enum KnownKeys {
    Shared(SharedKeys),
    Coded(CodedKeys),
}

/// The group of each combination of the elements that the keys are made from.
pub(super) struct SharedKeys {
    cell_map: CellMap,
    groups: Vec<u32>,
}

impl Groups {
    pub(super) fn new(keys: CellExprs, schema: Schema) -> Result<Self> {
        let is_flat = |data_type: &DataType| {
            data_type.is_primitive() || data_type.is_string() || *data_type == DataType::Boolean
        };
        if !schema
            .fields()
            .iter()
            .all(|field| is_flat(field.data_type()))
        {
            return Err(Error::Internal("a scan groups by plain types only".into()));
        }
        let values = (!schema.fields().is_empty())
            .then(|| new_group_values(schema.into(), &GroupOrdering::None));
        Ok(Self {
            keys,
            values: values.transpose()?,
            any_cells: false,
        })
    }

    pub(super) fn len(&self) -> usize {
        self.values
            .as_ref()
            .map_or(self.any_cells.into(), |values| values.len())
    }

    pub(super) fn bytes(&self) -> usize {
        self.values.as_ref().map_or(0, |values| values.size())
    }

    /// The keys of all groups, in the order of their numbers.
    pub(super) fn finish(self) -> Result<Vec<ArrayRef>> {
        Ok(self
            .values
            .map_or(Ok(Vec::new()), |mut values| values.emit(EmitTo::All))?)
    }

    /// A table for the keys of `loaded`, if broadcasting or a dictionary repeats them.
    pub(super) fn known_keys(&self, reader: &PointsReader, loaded: &Loaded) -> Option<KnownKeys> {
        let inputs = self.keys.inputs(reader);
        let cell_maps: Vec<_> = inputs
            .iter()
            .map(|column| loaded.cell_map(*column))
            .collect();
        let (cell_map, combinations) =
            CellMap::spanning(&loaded.grid, &loaded.datasets(), &cell_maps);
        let cells = cell_count(&loaded.runs);
        match inputs[..] {
            _ if 2 * combinations <= cells => Some(KnownKeys::Shared(SharedKeys {
                cell_map,
                groups: vec![UNSEEN; combinations],
            })),
            [only] => CodedKeys::new(loaded, only).map(KnownKeys::Coded),
            _ => None,
        }
    }

    /// The groups of the cells of `runs`.
    pub(super) fn assign(
        &mut self,
        reader: &PointsReader,
        loaded: &Loaded,
        known: Option<&mut KnownKeys>,
        runs: &[Run],
    ) -> Result<Vec<Stretch>> {
        self.any_cells = true;
        let Some(values) = &mut self.values else {
            return Ok(vec![Stretch {
                len: cell_count(runs) as u32,
                group: 0,
            }]);
        };
        let keys_of = |cells: &[Run]| self.keys.evaluate(reader, loaded, cells);
        let SharedKeys { cell_map, groups } = match known {
            Some(KnownKeys::Shared(shared)) => shared,
            Some(KnownKeys::Coded(coded)) => {
                return coded.assign(loaded, runs, values.as_mut(), keys_of);
            }
            None => return by_changes(values.as_mut(), &keys_of(runs)?),
        };

        let mut unseen = Unseen::default();
        cell_map.visit(&loaded.grid, runs, |run, segment| {
            let distinct = if segment.step == 0 { 1 } else { segment.len };
            for cell in 0..distinct {
                let combination = segment.start.unwrap_or(0) + cell * segment.step;
                unseen.note(groups, combination, run.part(cell, 1));
            }
        });
        unseen.fill(groups, values.as_mut(), keys_of)?;

        let mut stretches: Vec<Stretch> = Vec::new();
        cell_map.visit(&loaded.grid, runs, |_, segment| {
            let (distinct, len) = if segment.step == 0 {
                (1, segment.len as u32)
            } else {
                (segment.len, 1)
            };
            for cell in 0..distinct {
                let group = groups[segment.start.unwrap_or(0) + cell * segment.step];
                match stretches.last_mut() {
                    Some(last) if last.group == group => last.len += len,
                    _ => stretches.push(Stretch { len, group }),
                }
            }
        });
        Ok(stretches)
    }
}

/// Looks up only the keys that differ from those of the cell before.
fn by_changes(values: &mut dyn GroupValues, keys: &[ArrayRef]) -> Result<Vec<Stretch>> {
    let cells = keys[0].len();
    let mut changes = BooleanBuffer::new_unset(cells - 1);
    for key in keys {
        changes = &changes | distinct(&key.slice(0, cells - 1), &key.slice(1, cells - 1))?.values();
    }
    let mut starts = BooleanBufferBuilder::new(cells);
    starts.append(true);
    starts.append_buffer(&changes);
    let starts = FilterBuilder::new(&BooleanArray::new(starts.finish(), None))
        .optimize()
        .build();
    let firsts = keys.iter().map(|key| starts.filter(key));
    let mut groups = Vec::new();
    values.intern(&firsts.collect::<Result<Vec<_>, _>>()?, &mut groups)?;
    Ok(Stretch::between(&changes, |number, _| {
        groups[number] as u32
    }))
}
