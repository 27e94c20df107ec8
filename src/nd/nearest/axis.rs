//! One coordinate of a grid, and how its values are matched.

use std::ops::RangeInclusive;

use foldhash::HashMap;

const TURN: f64 = 360.0;

/// How the values of one coordinate are matched.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Matching {
    /// Beyond this distance there is no cell.
    pub tolerance: Option<f64>,
    /// Values hold modulo 360.
    pub wraps: bool,
    /// A wanted value beyond 90 has no cell.
    pub ends_at_poles: bool,
    /// Values are stored as float32, so wanted ones are rounded alike.
    pub is_narrow: bool,
    /// It goes before other coordinates in the choice between grids.
    pub is_time: bool,
}

/// The datasets that have the same values of a coordinate.
pub(super) struct Part {
    /// They ascend.
    entries: Vec<Entry>,
    pub datasets: Vec<u32>,
}

#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub value: f64,
    pub part: u32,
    pub position: u32,
}

/// The value of a coordinate that is nearest to a wanted one.
#[derive(Clone, Copy, Default)]
pub(super) struct Match {
    pub value: f64,
    pub distance: f64,
}

impl Matching {
    /// The nearest value of `entries`, unless it is too far. Of two, it is the greater, as in xarray.
    pub(super) fn nearest(self, entries: &[Entry], wanted: f64) -> Option<Match> {
        let (least, greatest) = (entries.first()?.value, entries.last()?.value);
        let is_off_earth = wanted.abs() > 90.0 && least >= -90.0 && greatest <= 90.0;
        if !wanted.is_finite() || (self.ends_at_poles && is_off_earth) {
            return None;
        }
        let around = |wanted: f64| {
            let wanted = match self.is_narrow && (wanted as f32).is_finite() {
                true => f64::from(wanted as f32),
                false => wanted,
            };
            let above = entries.partition_point(|it| it.value < wanted);
            let both = [Some(above), above.checked_sub(1)].into_iter().flatten();
            let both = both.filter_map(|at| entries.get(at));
            both.map(move |it| (it.value, (it.value - wanted).abs()))
        };
        let turns = (((least + greatest) / 2.0 - wanted) / TURN).round();
        let others = [turns, turns - 1.0, turns + 1.0].into_iter();
        let others = others.filter(|turns| self.wraps && *turns != 0.0);
        let candidates = around(wanted).chain(others.flat_map(|it| around(wanted + it * TURN)));
        let (value, distance) = candidates.min_by(|a, b| a.1.total_cmp(&b.1))?;
        (self.tolerance.is_none_or(|most| distance <= most)).then_some(Match { value, distance })
    }

    /// Those of `entries` that have `value`, by part. A part that has it at several turns counts
    /// for the first.
    pub(super) fn find(self, entries: &[Entry], value: f64, found: &mut Vec<Entry>) {
        found.clear();
        let turns = [value, value - TURN, value + TURN].into_iter();
        for value in turns.take(if self.wraps { 3 } else { 1 }) {
            let start = entries.partition_point(|it| it.value < value);
            found.extend(entries[start..].iter().take_while(|it| it.value == value));
        }
        found.sort_by_key(|it| it.part);
        found.dedup_by(|later, first| later.part == first.part && later.value != first.value);
    }

    /// The extent of the cells of `entries`, of which the outer ones are as wide as the next.
    pub(super) fn span(self, entries: &[Entry]) -> RangeInclusive<f64> {
        let values = entries.iter().map(|it| it.value);
        let mut values =
            Vec::from_iter(values.map(|it| if self.wraps { it.rem_euclid(TURN) } else { it }));
        values.sort_by(f64::total_cmp);
        values.dedup();
        let Some(last) = values.len().checked_sub(1) else {
            return f64::NAN..=f64::NAN;
        };
        if self.wraps {
            // A region ends at its widest step, wherever its convention starts to count.
            let step =
                |at: &usize| (values[*at] - values[(at + last) % (last + 1)]).rem_euclid(TURN);
            let first = (0..=last)
                .max_by(|a, b| step(a).total_cmp(&step(b)))
                .unwrap_or(0);
            values[..first].iter_mut().for_each(|it| *it += TURN);
            values.rotate_left(first);
        }
        let edge =
            |outer: usize, inner: usize| values[outer] + (values[outer] - values[inner]) / 2.0;
        edge(0, last.min(1))..=edge(last, last.saturating_sub(1))
    }

    pub(super) fn is_in(self, span: &RangeInclusive<f64>, value: f64) -> bool {
        match self.wraps {
            true => (value - span.start()).rem_euclid(TURN) <= span.end() - span.start(),
            false => span.contains(&value),
        }
    }
}

/// One coordinate in all datasets.
#[derive(Default)]
pub(crate) struct Axis {
    pub matching: Matching,
    pub(super) parts: Vec<Part>,
    /// The parts by the bits of their values, while datasets are added.
    known: HashMap<Vec<u64>, u32>,
    /// Those of all parts. They ascend.
    pub(super) entries: Vec<Entry>,
    /// By dataset: its part, and the cells from one position to the next.
    pub(super) datasets: Vec<(u32, u32)>,
}

impl Axis {
    /// Adds the next dataset. NaN is matched by nothing.
    pub(crate) fn push(&mut self, values: &[f64], stride: usize) {
        let bits: &[u64] = bytemuck::cast_slice(values);
        let part = self.known.get(bits).copied().unwrap_or_else(|| {
            let part = self.parts.len() as u32;
            let numbers = values.iter().zip(0..).filter(|(it, _)| it.is_finite());
            let mut entries = Vec::from_iter(numbers.map(|(value, position)| Entry {
                value: value + 0.0,
                part,
                position,
            }));
            entries.sort_by(|a, b| a.value.total_cmp(&b.value));
            let datasets = Vec::new();
            self.parts.push(Part { entries, datasets });
            self.known.insert(bits.to_vec(), part);
            part
        });
        (self.parts[part as usize].datasets).push(self.datasets.len() as u32);
        self.datasets.push((part, stride as u32));
    }

    /// To be called after the last dataset.
    pub(super) fn finish(&mut self) {
        self.known = HashMap::default();
        self.entries = self.entries_of(0..self.parts.len() as u32);
    }

    /// They ascend.
    pub(super) fn entries_of(&self, parts: impl Iterator<Item = u32>) -> Vec<Entry> {
        let entries = parts.flat_map(|part| &self.parts[part as usize].entries);
        let mut entries = Vec::from_iter(entries.copied());
        entries.sort_by(|a, b| a.value.total_cmp(&b.value));
        entries
    }
}
