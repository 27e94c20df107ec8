//! Our kernels for `count`, `sum`, `avg`, `min` and `max`: one value and one count per group.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, ArrowPrimitiveType, AsArray, Int64Array, PrimitiveArray, UInt64Array,
};
use arrow::buffer::BooleanBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type};

use super::numbers::Numbers;
use crate::Result;
use crate::nd::simd::vectorized;

/// Independent partial results, which the compiler keeps in vector registers.
const LANES: usize = 16;

/// The running states of one function, for all groups.
pub(super) trait Reducer: Send {
    /// Adds the cells whose bit in `taken` is set, or else all. There are `count` groups.
    fn update(
        &mut self,
        values: &[ArrayRef],
        taken: Option<&BooleanBuffer>,
        groups: &Numbers,
        count: usize,
    ) -> Result<()>;

    fn bytes(&self) -> usize;

    /// The states, as DataFusion's final phase takes them.
    fn finish(self: Box<Self>) -> Result<Vec<ArrayRef>>;
}

/// The cells that are `taken`, and in which no one of `values` is null. `None` for all.
pub(super) fn counted(values: &[ArrayRef], taken: Option<&BooleanBuffer>) -> Option<BooleanBuffer> {
    let nulls = values.iter().filter_map(|values| values.logical_nulls());
    let valid = nulls
        .filter(|it| it.null_count() > 0)
        .map(|it| it.into_inner());
    valid.chain(taken.cloned()).reduce(|a, b| &a & &b)
}

/// Passes on the consecutive cells that are `counted` and have one group, or else each such cell.
#[inline(always)]
pub(super) fn each_piece<T>(
    totals: &mut [T],
    groups: &Numbers,
    counted: Option<&BooleanBuffer>,
    cells: usize,
    add_stretch: impl Fn(&mut T, Range<usize>),
    add_cell: impl Fn(&mut T, usize),
) {
    let mut slices = counted.map(BooleanBuffer::set_slices);
    let mut all = counted.is_none().then_some((0, cells));
    let (mut next, mut stretch_end) = (0, 0);
    while let Some((mut start, end)) = all.take().or_else(|| slices.as_mut()?.next()) {
        match groups {
            Numbers::Cells(groups) => {
                for (cell, group) in (start..end).zip(&groups[start..end]) {
                    add_cell(&mut totals[*group as usize], cell);
                }
            }
            Numbers::Stretches(stretches) => {
                while start < end {
                    while stretch_end <= start {
                        stretch_end += stretches[next].len as usize;
                        next += 1;
                    }
                    let total = &mut totals[stretches[next - 1].number as usize];
                    add_stretch(total, start..end.min(stretch_end));
                    start = end.min(stretch_end);
                }
            }
        }
    }
}

/// The state that a function makes of a value and a count.
#[derive(Clone)]
pub(super) enum Output {
    Count,
    Mean,
    Value(DataType),
}

struct Fold<O: ArrowPrimitiveType, U> {
    output: Output,
    identity: O::Native,
    totals: Vec<(O::Native, u64)>,
    update: U,
}

/// Folds values of type `I` into results of type `O`, skipping nulls and those that do not count.
pub(super) fn fold<I: ArrowPrimitiveType, O: ArrowPrimitiveType>(
    output: Output,
    identity: O::Native,
    counts: impl Fn(I::Native) -> bool + Copy + Send + 'static,
    widen: impl Fn(I::Native) -> O::Native + Copy + Send + 'static,
    combine: impl Fn(O::Native, O::Native) -> O::Native + Copy + Send + 'static,
) -> Box<dyn Reducer> {
    let term = move |value| {
        if counts(value) {
            widen(value)
        } else {
            identity
        }
    };
    let update = move |totals: &mut [(O::Native, u64)],
                       values: &ArrayRef,
                       counted: Option<&BooleanBuffer>,
                       groups: &Numbers| {
        let values = match *values.data_type() == I::DATA_TYPE {
            true => values.clone(),
            false => cast(values, &I::DATA_TYPE)?,
        };
        let values: &[I::Native] = values.as_primitive::<I>().values();
        vectorized(
            #[inline(always)]
            || {
                each_piece(
                    totals,
                    groups,
                    counted,
                    values.len(),
                    #[inline(always)]
                    |total, cells| {
                        *total = fold_slice(*total, &values[cells], identity, counts, term, combine)
                    },
                    #[inline(always)]
                    |(total, count), cell| {
                        *total = combine(*total, term(values[cell]));
                        *count += u64::from(counts(values[cell]));
                    },
                )
            },
        );
        Ok(())
    };
    Box::new(Fold::<O, _> {
        output,
        identity,
        totals: Vec::new(),
        update,
    })
}

#[inline(always)]
fn fold_slice<I: Copy, O: Copy>(
    (mut total, mut count): (O, u64),
    values: &[I],
    identity: O,
    counts: impl Fn(I) -> bool,
    term: impl Fn(I) -> O,
    combine: impl Fn(O, O) -> O,
) -> (O, u64) {
    let mut rest = values;
    if values.len() >= 2 * LANES {
        let blocks;
        (blocks, rest) = values.as_chunks::<LANES>();
        let (mut totals, mut counted) = ([identity; LANES], [0_u32; LANES]);
        for block in blocks {
            for lane in 0..LANES {
                totals[lane] = combine(totals[lane], term(block[lane]));
                counted[lane] += u32::from(counts(block[lane]));
            }
        }
        total = totals.into_iter().fold(total, &combine);
        count += u64::from(counted.iter().sum::<u32>());
    }
    for &value in rest {
        total = combine(total, term(value));
        count += u64::from(counts(value));
    }
    (total, count)
}

impl<O, U> Reducer for Fold<O, U>
where
    O: ArrowPrimitiveType,
    U: Fn(&mut [(O::Native, u64)], &ArrayRef, Option<&BooleanBuffer>, &Numbers) -> Result<()>,
    U: Send,
{
    fn update(
        &mut self,
        values: &[ArrayRef],
        taken: Option<&BooleanBuffer>,
        groups: &Numbers,
        count: usize,
    ) -> Result<()> {
        self.totals.resize(count, (self.identity, 0));
        let counted = counted(values, taken);
        (self.update)(&mut self.totals, &values[0], counted.as_ref(), groups)
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.totals[..])
    }

    fn finish(self: Box<Self>) -> Result<Vec<ArrayRef>> {
        let (results, counts): (Vec<_>, Vec<_>) = self.totals.into_iter().unzip();
        let any = BooleanBuffer::collect_bool(counts.len(), |group| counts[group] > 0);
        let results: ArrayRef =
            Arc::new(PrimitiveArray::<O>::new(results.into(), Some(any.into())));
        Ok(match self.output {
            Output::Count => vec![cast(&UInt64Array::from(counts), &DataType::Int64)?],
            Output::Mean => {
                let counts = UInt64Array::new(counts.into(), results.nulls().cloned());
                vec![Arc::new(counts), results]
            }
            Output::Value(wide @ DataType::Decimal128(..)) => {
                let sums = results.as_primitive::<Decimal128Type>().clone();
                vec![Arc::new(sums.with_data_type(wide))]
            }
            Output::Value(data_type) => vec![cast(&results, &data_type)?],
        })
    }
}

/// Counts the cells in which no value, of any type, is null.
#[derive(Default)]
pub(super) struct CountValid(Vec<i64>);

impl Reducer for CountValid {
    fn update(
        &mut self,
        values: &[ArrayRef],
        taken: Option<&BooleanBuffer>,
        groups: &Numbers,
        count: usize,
    ) -> Result<()> {
        self.0.resize(count, 0);
        match (groups, counted(values, taken)) {
            (Numbers::Cells(groups), None) => {
                groups.iter().for_each(|it| self.0[*it as usize] += 1)
            }
            (Numbers::Cells(groups), Some(counted)) => {
                (counted.set_indices()).for_each(|cell| self.0[groups[cell] as usize] += 1)
            }
            (Numbers::Stretches(stretches), counted) => {
                let mut start = 0;
                for stretch in stretches {
                    let len = stretch.len as usize;
                    let among = |all: &BooleanBuffer| {
                        all.inner().count_set_bits_offset(all.offset() + start, len)
                    };
                    self.0[stretch.number as usize] += counted.as_ref().map_or(len, among) as i64;
                    start += len;
                }
            }
        }
        Ok(())
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.0[..])
    }

    fn finish(self: Box<Self>) -> Result<Vec<ArrayRef>> {
        Ok(vec![Arc::new(Int64Array::from(self.0))])
    }
}
