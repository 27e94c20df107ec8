//! Assigns cells to groups.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::cmp::distinct;
use arrow::compute::{FilterBuilder, take};
use arrow::datatypes::{DataType, FieldRef, Schema, UInt32Type};
use datafusion::logical_expr::EmitTo;
use datafusion::physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion::physical_plan::aggregates::order::GroupOrdering;

use super::numbers::{Numbers, Stretch};
use super::pairs::Pairs;
use crate::Result;
use crate::sql::physical_plan::formulas::{Cells, Domain, Formula, Formulas};
use crate::sql::physical_plan::points::Cursor;

/// Whether a scan can group by keys of this type.
pub(super) fn is_flat(data_type: &DataType) -> bool {
    data_type.is_primitive() || data_type.is_string() || *data_type == DataType::Boolean
}

/// The keys that have one shape, and the distinct values that they have shown together.
struct Factor {
    /// Among all keys.
    positions: Vec<usize>,
    keys: Vec<Formula>,
    values: Box<dyn GroupValues>,
    /// In the current chunk, the numbers of the values at their own shape.
    ahead: Option<(Domain, UInt32Array)>,
}

/// The groups seen so far.
pub(super) struct Groups {
    factors: Vec<Factor>,
    /// Each pairs what the factors so far make with the next one. A lone factor is paired with 0,
    /// since it may have values that no matching cell has.
    pairs: Vec<Pairs>,
    any_cells: bool,
}

impl Groups {
    /// `dims` are those of the anchor, if they are known.
    pub(super) fn new(
        keys: &[Formula],
        fields: &[FieldRef],
        formulas: &Formulas,
        dims: &[String],
    ) -> Result<Self> {
        let extents: Vec<_> = keys.iter().map(|key| formulas.extent(&[*key])).collect();
        let mut alike: Vec<Vec<usize>> = Vec::new();
        for (position, extent) in extents.iter().enumerate() {
            match alike.iter_mut().find(|it| extents[it[0]].is_like(extent)) {
                Some(others) => others.push(position),
                None => alike.push(vec![position]),
            }
        }
        // What changes least often from cell to cell comes first, and is looked up least often.
        alike.sort_by_key(|positions| {
            let extent = &extents[positions[0]];
            let varies = |dim: &String| extent.dims.as_ref().is_some_and(|own| own.contains(dim));
            (!extent.is_coarse, dims.iter().rposition(varies))
        });
        let factor = |positions: Vec<usize>| {
            let own: Vec<_> = positions.iter().map(|it| fields[*it].clone()).collect();
            Ok(Factor {
                keys: positions.iter().map(|it| keys[*it]).collect(),
                values: new_group_values(Schema::new(own).into(), &GroupOrdering::None)?,
                positions,
                ahead: None,
            })
        };
        let pairs = alike.len() - usize::from(alike.len() > 1);
        Ok(Self {
            pairs: (0..pairs).map(|_| Pairs::default()).collect(),
            factors: alike.into_iter().map(factor).collect::<Result<_>>()?,
            any_cells: false,
        })
    }

    pub(super) fn len(&self) -> usize {
        let last = self.pairs.last();
        last.map_or(self.any_cells.into(), |pairs| pairs.seen.len())
    }

    pub(super) fn bytes(&self) -> usize {
        let values = self.factors.iter().map(|factor| factor.values.size());
        values.chain(self.pairs.iter().map(Pairs::bytes)).sum()
    }

    /// Numbers the keys of a chunk at their own shapes, where they have any.
    pub(super) fn start_chunk(&mut self, cursor: &mut Cursor) -> Result<()> {
        for factor in &mut self.factors {
            factor.ahead = None;
            if let Some((domain, keys)) = cursor.computed.ahead(&cursor.loaded, &factor.keys) {
                let numbers = by_changes(factor.values.as_mut(), &keys)?;
                factor.ahead = Some((domain, numbers.expanded(u32::from).into()));
            }
        }
        Ok(())
    }

    /// The group of each of `cells`.
    pub(super) fn assign(&mut self, cursor: &mut Cursor, cells: &mut Cells) -> Result<Numbers> {
        self.any_cells = true;
        let unpaired = self.factors.len() - self.pairs.len();
        let (first, others) = self.factors.split_at_mut(unpaired);
        let (mut numbers, mut bound) = match first {
            [first] => (first.numbers(cursor, cells)?, first.values.len()),
            _ => (Numbers::same(cells.len), 1),
        };
        for (factor, pairs) in others.iter_mut().zip(&mut self.pairs) {
            let own = factor.numbers(cursor, cells)?;
            numbers = pairs.number(numbers, own, [bound, factor.values.len()]);
            bound = pairs.seen.len();
        }
        Ok(numbers)
    }

    /// The keys of all groups, in the order of their numbers.
    pub(super) fn finish(mut self) -> Result<Vec<ArrayRef>> {
        let (mut numbers, mut keys) = (Vec::from_iter(0..self.len() as u32), Vec::new());
        while let Some(mut factor) = self.factors.pop() {
            let own: Vec<u32>;
            (numbers, own) = match self.pairs.pop() {
                Some(pairs) => (numbers.iter())
                    .map(|number| <(_, _)>::from(pairs.seen[*number as usize]))
                    .unzip(),
                None => (Vec::new(), numbers),
            };
            let (own, values) = (UInt32Array::from(own), factor.values.emit(EmitTo::All)?);
            for (position, values) in factor.positions.into_iter().zip(values) {
                keys.push((position, take(&values, &own, None)?));
            }
        }
        keys.sort_by_key(|(position, _)| *position);
        Ok(keys.into_iter().map(|(_, values)| values).collect())
    }
}

impl Factor {
    fn numbers(&mut self, cursor: &mut Cursor, cells: &mut Cells) -> Result<Numbers> {
        let Some((domain, numbers)) = &self.ahead else {
            let keys = self.keys.iter().map(|key| cursor.value(cells, *key));
            return by_changes(self.values.as_mut(), &keys.collect::<Result<Vec<_>>>()?);
        };
        let segments = domain.cell_map.segments(&cursor.loaded.grid, &cells.runs);
        if domain.codes.is_some() || segments.iter().any(|it| it.step > 0 && it.len > 1) {
            let numbers = domain.spread(numbers, &segments)?;
            return Ok(Numbers::of_cells(
                numbers.as_primitive::<UInt32Type>().values(),
            ));
        }
        let mut stretches = Vec::new();
        for segment in segments {
            let (len, number) = (
                segment.len as u32,
                numbers.value(segment.start.unwrap_or(0)),
            );
            Stretch { len, number }.push_onto(&mut stretches);
        }
        Ok(Numbers::Stretches(stretches))
    }
}

/// Numbers `keys`. Where they seldom change, only those that differ from the one before are looked up.
fn by_changes(values: &mut dyn GroupValues, keys: &[ArrayRef]) -> Result<Numbers> {
    let (last, mut found) = (keys[0].len() - 1, Vec::new());
    let mut changes = BooleanBuffer::new_unset(last);
    for key in keys {
        changes = &changes | distinct(&key.slice(0, last), &key.slice(1, last))?.values();
    }
    if 2 * changes.count_set_bits() > last {
        values.intern(keys, &mut found)?;
        return Ok(Numbers::Cells(found.iter().map(|it| *it as u32).collect()));
    }
    let mut starts = BooleanBufferBuilder::new(last + 1);
    starts.append(true);
    starts.append_buffer(&changes);
    let starts = FilterBuilder::new(&BooleanArray::new(starts.finish(), None))
        .optimize()
        .build();
    let firsts = keys.iter().map(|key| starts.filter(key));
    values.intern(&firsts.collect::<Result<Vec<_>, _>>()?, &mut found)?;
    Ok(Numbers::between(&changes, |at, _| found[at] as u32))
}
