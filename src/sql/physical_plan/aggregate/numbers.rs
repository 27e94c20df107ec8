//! The forms in which the groups of some cells, or the numbers of their keys, are handed over.

use std::iter::{once, repeat_n};

use arrow::buffer::BooleanBuffer;

use crate::nd::any::bits_where;
use crate::nd::simd::vectorized;

/// Shorter stretches are slower to go through than their cells.
const LEAST_MEAN_LENGTH: usize = 8;

/// The cells from which that mean is judged.
const SAMPLE: usize = 1 << 10;

/// Consecutive cells with one number.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stretch {
    pub len: u32,
    pub number: u32,
}

impl Stretch {
    /// Appends this to `stretches`, as part of the last one if that has the same number.
    #[inline]
    pub(super) fn push_onto(self, stretches: &mut Vec<Self>) {
        match stretches.last_mut() {
            Some(last) if last.number == self.number => last.len += self.len,
            _ => stretches.push(self),
        }
    }
}

/// A number for each of some cells.
pub(super) enum Numbers {
    Stretches(Vec<Stretch>),
    Cells(Vec<u32>),
}

impl Numbers {
    /// One number for all of so many cells.
    pub(super) fn same(cells: usize) -> Self {
        let len = cells as u32;
        Self::Stretches(vec![Stretch { len, number: 0 }])
    }

    /// The better form for a number in each cell.
    pub(super) fn of_cells(numbers: &[u32]) -> Self {
        let steps = |numbers: &[u32]| -> Vec<u32> {
            let pairs = numbers.iter().zip(&numbers[1..]);
            vectorized(
                #[inline(always)]
                || pairs.map(|(before, after)| before ^ after).collect(),
            )
        };
        let sample = steps(&numbers[..numbers.len().min(SAMPLE)]);
        if sample.iter().filter(|step| **step != 0).count() * LEAST_MEAN_LENGTH > sample.len() {
            return Self::Cells(numbers.to_vec());
        }
        let changes = bits_where(&steps(numbers), |step| step != 0);
        Self::between(&changes, |_, cell| numbers[cell])
    }

    /// `changes` has a bit for each cell but the last, set where a stretch ends with that cell.
    /// `number` is given the position of a stretch, and its first cell.
    pub(super) fn between(changes: &BooleanBuffer, number: impl Fn(usize, usize) -> u32) -> Self {
        let lasts = changes.set_indices().chain(once(changes.len()));
        let (mut stretches, mut start) = (Vec::with_capacity(changes.count_set_bits() + 1), 0);
        for (position, last) in lasts.enumerate() {
            stretches.push(Stretch {
                len: (last + 1 - start) as u32,
                number: number(position, start),
            });
            start = last + 1;
        }
        Self::Stretches(stretches)
    }

    /// The number of each cell.
    pub(super) fn expanded<T: Copy>(&self, convert: impl Fn(u32) -> T) -> Vec<T> {
        match self {
            Self::Cells(numbers) => numbers.iter().map(|number| convert(*number)).collect(),
            Self::Stretches(stretches) => {
                let cells = stretches.iter().map(|stretch| stretch.len as usize).sum();
                let mut numbers = Vec::with_capacity(cells);
                for &Stretch { len, number } in stretches {
                    numbers.extend(repeat_n(convert(number), len as usize));
                }
                numbers
            }
        }
    }
}
