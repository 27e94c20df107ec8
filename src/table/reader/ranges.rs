//! Rows of a fragment as sorted ranges, and how they are cut into batches.

use std::ops::Range;

use arrow::buffer::BooleanBuffer;

/// The size of a batch where nobody asks for another.
pub(crate) const BATCH_BYTES: usize = 8 << 20;

/// The most rows in such a batch.
pub(crate) const BATCH_ROWS: usize = 1 << 16;

/// The runs of rows that are set.
pub(crate) fn ranges(rows: &BooleanBuffer) -> Vec<Range<u64>> {
    let runs = rows.set_slices();
    runs.map(|(start, end)| start as u64..end as u64).collect()
}

/// The first `rows` rows, as ranges.
pub(crate) fn first_rows(rows: u64) -> Vec<Range<u64>> {
    std::iter::once(0..rows).collect()
}

/// The number of rows in `ranges`.
pub(crate) fn count(ranges: &[Range<u64>]) -> u64 {
    ranges.iter().map(|range| range.end - range.start).sum()
}

/// `ranges`, cut at the ascending `starts`, and grouped by the position of the start before them.
/// The first of `starts` is 0, and the last lies past all rows.
pub(super) fn within(starts: &[u64], ranges: &[Range<u64>]) -> Vec<(usize, Vec<Range<u64>>)> {
    let mut groups: Vec<(usize, Vec<Range<u64>>)> = Vec::new();
    for range in ranges {
        let mut start = range.start;
        while start < range.end {
            let group = starts.partition_point(|first| *first <= start) - 1;
            let end = range.end.min(starts[group + 1]);
            match groups.last_mut() {
                Some((last, ranges)) if *last == group => ranges.push(start..end),
                _ => groups.push((group, std::iter::once(start..end).collect())),
            }
            start = end;
        }
    }
    groups
}

/// Pieces of `ranges`, each with its bytes. `row_bytes` has an entry per row in `ranges`.
pub(crate) fn cut(
    ranges: &[Range<u64>],
    row_bytes: &[u64],
    max_rows: usize,
    max_bytes: u64,
) -> Vec<(Vec<Range<u64>>, u64)> {
    let mut pieces: Vec<(Vec<Range<u64>>, u64)> = Vec::new();
    let mut rows = 0;
    for (row, &bytes) in ranges.iter().cloned().flatten().zip(row_bytes) {
        match pieces.last_mut() {
            Some((piece, total)) if rows < max_rows && total.saturating_add(bytes) <= max_bytes => {
                match piece.last_mut() {
                    Some(run) if run.end == row => run.end += 1,
                    _ => piece.push(row..row + 1),
                }
                *total += bytes;
                rows += 1;
            }
            _ => {
                pieces.push((std::iter::once(row..row + 1).collect(), bytes));
                rows = 1;
            }
        }
    }
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_row_goes_alone_and_gaps_are_kept() {
        let pieces = cut(&[0..3, 5..9], &[1, 50, 1, 1, 1, 1, 1], 3, 10);
        let expected = "[([0..1], 1), ([1..2], 50), ([2..3, 5..7], 3), ([7..9], 2)]";
        assert_eq!(format!("{pieces:?}"), expected);
    }
}
