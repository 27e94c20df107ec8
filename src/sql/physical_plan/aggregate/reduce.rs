//! Reduces the stretches of a column into one value and one count per group.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, NullArray, PrimitiveArray};
use arrow::buffer::NullBuffer;
use arrow::util::bit_iterator::BitSliceIterator;

use super::stretch::Stretch;
use crate::nd::simd::vectorized;

/// Independent partial results, which the compiler keeps in vector registers.
const LANES: usize = 16;

pub(super) trait Reducer: Send {
    fn update(&mut self, values: &dyn Array, stretches: &[Stretch], groups: usize);

    /// Per group: the result, null if no value counted, and the number of values that did.
    fn finish(self: Box<Self>) -> (ArrayRef, Vec<u64>);
}

/// Folds values of type `I` into results of type `O`, skipping nulls and those that do not count.
pub(super) fn fold<I: ArrowPrimitiveType, O: ArrowPrimitiveType>(
    identity: O::Native,
    counts: impl Fn(I::Native) -> bool + Copy + Send + 'static,
    widen: impl Fn(I::Native) -> O::Native + Copy + Send + 'static,
    combine: impl Fn(O::Native, O::Native) -> O::Native + Copy + Send + 'static,
) -> Box<dyn Reducer> {
    let update =
        move |totals: &mut [(O::Native, u64)], values: &dyn Array, stretches: &[Stretch]| {
            let array = values.as_primitive::<I>();
            let pieces = array.nulls().map(|nulls| without_nulls(stretches, nulls));
            let values: &[I::Native] = array.values();
            vectorized(
                #[inline(always)]
                || {
                    let mut start = 0;
                    for stretch in pieces.as_deref().unwrap_or(stretches) {
                        let end = start + stretch.len as usize;
                        if let Some(total) = totals.get_mut(stretch.group as usize) {
                            *total = fold_slice(
                                *total,
                                &values[start..end],
                                identity,
                                counts,
                                widen,
                                combine,
                            );
                        }
                        start = end;
                    }
                },
            );
        };
    Box::new(Fold::<O, _> {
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
    widen: impl Fn(I) -> O,
    combine: impl Fn(O, O) -> O,
) -> (O, u64) {
    let term = |value| {
        if counts(value) {
            widen(value)
        } else {
            identity
        }
    };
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

/// Moves the null cells of `stretches` to a group that does not exist.
fn without_nulls(stretches: &[Stretch], nulls: &NullBuffer) -> Vec<Stretch> {
    let (mut pieces, mut offset, mut covered) = (Vec::with_capacity(stretches.len()), 0, 0);
    for &Stretch { len, group } in stretches {
        for (start, end) in
            BitSliceIterator::new(nulls.validity(), nulls.offset() + offset, len as usize)
        {
            if offset + start > covered {
                pieces.push(Stretch {
                    len: (offset + start - covered) as u32,
                    group: u32::MAX,
                });
            }
            pieces.push(Stretch {
                len: (end - start) as u32,
                group,
            });
            covered = offset + end;
        }
        offset += len as usize;
    }
    pieces
}

struct Fold<O: ArrowPrimitiveType, U> {
    identity: O::Native,
    totals: Vec<(O::Native, u64)>,
    update: U,
}

impl<O, U> Reducer for Fold<O, U>
where
    O: ArrowPrimitiveType,
    U: Fn(&mut [(O::Native, u64)], &dyn Array, &[Stretch]) + Send,
{
    fn update(&mut self, values: &dyn Array, stretches: &[Stretch], groups: usize) {
        self.totals.resize(groups, (self.identity, 0));
        (self.update)(&mut self.totals, values, stretches);
    }

    fn finish(self: Box<Self>) -> (ArrayRef, Vec<u64>) {
        let results = self
            .totals
            .iter()
            .map(|(total, count)| (*count > 0).then_some(*total));
        let counts = self.totals.iter().map(|(_, count)| *count).collect();
        (Arc::new(PrimitiveArray::<O>::from_iter(results)), counts)
    }
}

/// Counts the values of any type that are not null.
#[derive(Default)]
pub(super) struct CountValid(Vec<u64>);

impl Reducer for CountValid {
    fn update(&mut self, values: &dyn Array, stretches: &[Stretch], groups: usize) {
        self.0.resize(groups, 0);
        let pieces = values
            .logical_nulls()
            .map(|nulls| without_nulls(stretches, &nulls));
        for stretch in pieces.as_deref().unwrap_or(stretches) {
            if let Some(count) = self.0.get_mut(stretch.group as usize) {
                *count += u64::from(stretch.len);
            }
        }
    }

    fn finish(self: Box<Self>) -> (ArrayRef, Vec<u64>) {
        (Arc::new(NullArray::new(self.0.len())), self.0)
    }
}
