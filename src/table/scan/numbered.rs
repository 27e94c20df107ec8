//! Rows by their number in the table, which counts deleted rows too. SQL calls it `_dataset`.

use std::ops::Range;

use super::chunk::Chunk;
use crate::table::handle::Table;
use crate::{Error, Result};

impl Table {
    /// The number of each fragment's first row, and the end of the last.
    pub(crate) fn first_numbers(&self) -> Vec<u64> {
        let ends = self.fragments().iter().scan(0, |end, info| {
            *end += info.rows;
            Some(*end)
        });
        std::iter::once(0).chain(ends).collect()
    }

    /// The rows with these numbers, in that order.
    pub(crate) fn chunks_of(&self, numbers: &[u64]) -> Result<Vec<Chunk>> {
        let firsts = self.first_numbers();
        let mut chunks: Vec<(usize, Vec<Range<u64>>)> = Vec::new();
        for &number in numbers {
            let fragment = firsts.partition_point(|first| *first <= number) - 1;
            if fragment == self.num_fragments() {
                return Err(Error::Internal(format!("{self:?} has no row {number}")));
            }
            let row = number - firsts[fragment];
            let open = chunks.last_mut().filter(|it| it.0 == fragment);
            match open.map(|it| (it.1.len() - 1, &mut it.1)) {
                Some((last, ranges)) if ranges[last].end == row => ranges[last].end += 1,
                Some((last, ranges)) if ranges[last].end < row => ranges.push(row..row + 1),
                _ => chunks.push((fragment, std::iter::once(row..row + 1).collect())),
            }
        }
        let chunks = chunks.into_iter();
        Ok(chunks.map(|(at, ranges)| Chunk::new(at, ranges)).collect())
    }
}
