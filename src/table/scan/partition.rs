//! Divides the rows of a table among partitions.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::table::snapshot::FragmentInfo;

/// Physical rows of the fragment at an index.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RowRange {
    pub fragment: usize,
    pub rows: Range<u64>,
}

/// Cuts `fragments`, given with their indices, into `count` stretches of about equal bytes.
///
/// A stretch has at least `min_bytes`, so the last partitions of a small table are empty.
pub(crate) fn partition(
    fragments: &[(usize, &FragmentInfo)],
    count: usize,
    min_bytes: u64,
) -> Vec<Vec<RowRange>> {
    let weight = |info: &FragmentInfo| u128::from(info.bytes.max(1));
    let total: u128 = fragments.iter().map(|(_, info)| weight(info)).sum();
    let used = (total / u128::from(min_bytes.max(1))).clamp(1, count.max(1) as u128);
    let mut partitions = vec![Vec::new(); count.max(1)];
    let (mut index, mut before) = (0, 0);
    for &(fragment, info) in fragments {
        let (mut start, bytes) = (0, weight(info));
        while start < info.rows {
            let boundary = total * (index as u128 + 1) / used;
            let within = boundary.saturating_sub(before).min(bytes);
            let end = ((within * u128::from(info.rows) + bytes / 2) / bytes) as u64;
            if end > start {
                let rows = start..end;
                partitions[index].push(RowRange { fragment, rows });
                start = end;
            }
            index += usize::from(end < info.rows);
        }
        before += bytes;
    }
    partitions
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Partitions of fragments given as (rows, bytes), as lists of (fragment, start, end).
    fn cut(sizes: &[(u64, u64)], count: usize, min_bytes: u64) -> Vec<Vec<(usize, u64, u64)>> {
        let info = |&(rows, bytes)| FragmentInfo {
            id: 0,
            rows,
            deleted: 0,
            bytes,
        };
        let infos: Vec<_> = sizes.iter().map(info).collect();
        let fragments: Vec<_> = infos.iter().enumerate().collect();
        let plain = |range: &RowRange| (range.fragment, range.rows.start, range.rows.end);
        let partitions = partition(&fragments, count, min_bytes);
        partitions
            .iter()
            .map(|ranges| ranges.iter().map(plain).collect())
            .collect()
    }

    #[test]
    fn partitions_balance_bytes_across_fragments() {
        let expected = [vec![(0, 0, 20)], vec![(0, 20, 30), (1, 0, 100)]];
        assert_eq!(cut(&[(30, 300), (100, 100)], 2, 1), expected);
    }

    #[test]
    fn a_small_table_fills_one_partition() {
        assert_eq!(cut(&[(30, 300)], 2, 1000), [vec![(0, 0, 30)], vec![]]);
        assert_eq!(cut(&[(1, 300)], 4, 1).concat(), [(0, 0, 1)]);
        assert_eq!(cut(&[], 1, 1), [vec![]]);
    }
}
