//! Cutting a dataset into chunks, which are numbered in C order.

use std::ops::Range;

use super::container::Axis;
use crate::nd::convert::Position;

/// The dimensions that are cut, outermost first.
pub(super) struct Cuts(Vec<Cut>);

struct Cut {
    dimension: String,
    step: u64,
    total: u64,
}

/// The part of each dimension that is cut.
pub(super) struct Chunk<'a>(Vec<(&'a Cut, Range<u64>)>);

impl Cuts {
    /// `size_of` knows the dimensions that the dataset has. The others are ignored.
    pub fn new(lengths: &[(String, u64)], size_of: impl Fn(&str) -> Option<u64>) -> Self {
        let cuts = lengths.iter().filter_map(|(dimension, step)| {
            Some(Cut {
                total: size_of(dimension).filter(|total| total > step)?,
                dimension: dimension.clone(),
                step: *step,
            })
        });
        Self(cuts.collect())
    }

    pub fn count(&self) -> u64 {
        let counts = self.0.iter().map(|cut| cut.total.div_ceil(cut.step));
        counts.fold(1, u64::saturating_mul)
    }

    pub fn chunk(&self, mut number: u64) -> Chunk<'_> {
        let parts = self.0.iter().rev().map(|cut| {
            let count = cut.total.div_ceil(cut.step);
            let start = number % count * cut.step;
            number /= count;
            (cut, start..cut.total.min(start.saturating_add(cut.step)))
        });
        let mut parts: Vec<_> = parts.collect();
        parts.reverse();
        Chunk(parts)
    }
}

impl Chunk<'_> {
    /// Its part of a variable with these axes.
    pub fn region(&self, axes: &[Axis]) -> Vec<Range<u64>> {
        let range = |axis: &Axis| {
            let part = self
                .0
                .iter()
                .find(|(cut, _)| cut.dimension == axis.full_name());
            part.map_or(0..axis.size, |(_, range)| range.clone())
        };
        axes.iter().map(range).collect()
    }

    pub fn position(&self) -> Position {
        let parts = self.0.iter();
        (parts.map(|(cut, range)| (cut.dimension.clone(), (range.start, cut.total)))).collect()
    }
}
