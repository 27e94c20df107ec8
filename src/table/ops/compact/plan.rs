//! Chooses the fragments that a compaction rewrites, and where it cuts them.

use std::ops::Range;

use crate::table::reader::count;
use crate::table::snapshot::FragmentInfo;
use crate::table::write::Padding;

/// The size on disk of the rows that are not deleted.
pub(super) fn live_bytes(info: &FragmentInfo) -> f64 {
    info.bytes as f64 * (info.rows - info.deleted) as f64 / info.rows.max(1) as f64
}

pub(super) fn has_many_deleted(info: &FragmentInfo, deleted_fraction: f64) -> bool {
    info.deleted > 0 && info.deleted as f64 / info.rows as f64 >= deleted_fraction
}

/// Runs of neighbours that are rewritten together, as positions in `fragments`.
pub(super) fn groups(
    fragments: &[FragmentInfo],
    target: u64,
    deleted_fraction: f64,
) -> Vec<Range<usize>> {
    let is_small = |info: &FragmentInfo| live_bytes(info) < target as f64 / 2.0;
    let needs_work = |info: &FragmentInfo| {
        live_bytes(info) > target as f64 * 2.0 || has_many_deleted(info, deleted_fraction)
    };
    let mut groups = Vec::new();
    let mut start = 0;
    for run in fragments.chunk_by(|a, b| is_small(a) && is_small(b)) {
        if run.len() > 1 || needs_work(&run[0]) {
            groups.push(start..start + run.len());
        }
        start += run.len();
    }
    groups
}

/// Some rows of one fragment: the unit that is read at once, and that is never divided.
#[derive(Debug, Clone)]
pub(super) struct ReadUnit {
    pub fragment: usize,
    pub rows: Vec<Range<u64>>,
    pub disk: f64,
    pub memory: u64,
}

/// Shares the units out among new fragments of equal size, each near `target` on disk and
/// within `memory_limit` while it is written. `leaves` gives the field ids in a fragment.
pub(super) fn share_out(
    units: Vec<ReadUnit>,
    leaves: impl Fn(usize) -> Vec<u64>,
    target: u64,
    memory_limit: u64,
) -> Vec<Vec<ReadUnit>> {
    let total: f64 = units.iter().map(|unit| unit.disk).sum();
    let share = total / (total / target as f64).round().max(1.0);
    let mut parts: Vec<Vec<ReadUnit>> = Vec::new();
    let (mut done, mut current, mut memory) = (0.0, 0, 0_u64);
    let mut padding = Padding::default();
    let add = |padding: &mut Padding, unit: &ReadUnit| {
        padding.start(leaves(unit.fragment));
        padding.add_rows(count(&unit.rows));
    };
    for unit in units {
        add(&mut padding, &unit);
        let part = ((done + unit.disk / 2.0) / share) as u64;
        done += unit.disk;
        memory = memory.saturating_add(unit.memory);
        match parts.last_mut() {
            Some(last) if part == current && !padding.exceeds(memory, memory_limit) => {
                last.push(unit)
            }
            _ => {
                (current, memory, padding) = (part, unit.memory, Padding::default());
                add(&mut padding, &unit);
                parts.push(vec![unit]);
            }
        }
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_neighbours_merge_and_large_or_holed_fragments_go_alone() {
        let sizes = [
            (10, 0),
            (49, 0),
            (100, 9),
            (10, 0),
            (201, 0),
            (100, 10),
            (200, 0),
            (1, 0),
        ];
        let fragments = sizes.map(|(bytes, deleted)| FragmentInfo {
            id: 0,
            rows: 100,
            deleted,
            bytes,
        });
        assert_eq!(groups(&fragments, 100, 0.1), [0..2, 4..5, 5..6]);
        assert_eq!(groups(&fragments, 100, 1.0), [0..2, 4..5]);
    }

    #[test]
    fn parts_are_even_and_fit_in_memory() {
        let unit = ReadUnit {
            fragment: 0,
            rows: Vec::new(),
            disk: 10.0,
            memory: 100,
        };
        let lengths = |limit| -> Vec<_> {
            share_out(vec![unit.clone(); 33], |_| vec![1], 100, limit)
                .iter()
                .map(Vec::len)
                .collect()
        };
        assert_eq!(lengths(u64::MAX), [11, 11, 11]);
        assert_eq!(lengths(600), [6, 5, 6, 5, 6, 5]);
    }

    #[test]
    fn only_fragments_with_other_leaves_are_kept_from_padding_each_other() {
        let unit = |fragment| ReadUnit {
            fragment,
            rows: std::iter::once(0..1).collect(),
            disk: 1.0,
            memory: 40,
        };
        let parts = |leaves: fn(usize) -> Vec<u64>| {
            share_out((0..10_000).map(unit).collect(), leaves, 1 << 30, 1 << 30).len()
        };
        assert_eq!(parts(|_| vec![0]), 1);
        // 2,896 rows with a leaf of their own are padded with 64 MiB.
        assert_eq!(parts(|fragment| vec![fragment as u64]), 4);
    }
}
