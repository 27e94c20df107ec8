//! Finds the nearest cell of a grid whose parts lie in many datasets.
//!
//! Each coordinate is matched on its own, among its values in all datasets. If no dataset has the
//! cell that this gives, they are on unlike grids, or the grid has a gap. The point is then matched
//! within each dataset that lies around it. Values are floats here, whatever they stand for.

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
}

/// The datasets that have the same values of a coordinate.
struct Part {
    /// They ascend.
    entries: Vec<Entry>,
    datasets: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Entry {
    value: f64,
    part: u32,
    position: u32,
}

impl Matching {
    /// The nearest value of `entries`, unless it is too far. Of two, it is the greater, as in xarray.
    fn nearest(self, entries: &[Entry], wanted: f64) -> Option<f64> {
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
        (self.tolerance.is_none_or(|most| distance <= most)).then_some(value)
    }

    /// Those of `entries` that have `value`, by part. A part that has it at several turns counts
    /// for the first.
    fn find(self, entries: &[Entry], value: f64, found: &mut Vec<Entry>) {
        found.clear();
        let turns = [value, value - TURN, value + TURN].into_iter();
        for value in turns.take(if self.wraps { 3 } else { 1 }) {
            let start = entries.partition_point(|it| it.value < value);
            found.extend(entries[start..].iter().take_while(|it| it.value == value));
        }
        found.sort_by_key(|it| it.part);
        found.dedup_by(|later, first| later.part == first.part && later.value != first.value);
    }

    /// Whether `value` is in the cells of `part`, of which the outer ones are as wide as the next.
    fn spans(self, part: &Part, value: f64) -> bool {
        let (entries, Some(last)) = (&part.entries, part.entries.len().checked_sub(1)) else {
            return false;
        };
        let edge = |outer: usize, inner: usize| {
            entries[outer].value + (entries[outer].value - entries[inner].value) / 2.0
        };
        let (low, high) = (edge(0, last.min(1)), edge(last, last.saturating_sub(1)));
        match self.wraps {
            true => (value - low).rem_euclid(TURN) <= high - low,
            false => (low..=high).contains(&value),
        }
    }
}

/// One coordinate in all datasets.
#[derive(Default)]
pub(crate) struct Axis {
    pub matching: Matching,
    parts: Vec<Part>,
    /// The parts by the bits of their values, while datasets are added.
    known: HashMap<Vec<u64>, u32>,
    /// Those of all parts. They ascend.
    entries: Vec<Entry>,
    /// By dataset: its part, and the cells from one position to the next.
    datasets: Vec<(u32, u32)>,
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

    fn part_of(&self, dataset: u32) -> &Part {
        &self.parts[self.datasets[dataset as usize].0 as usize]
    }
}

/// A dataset has the nearest value of an axis more than once.
pub(crate) struct Repeated {
    pub dataset: usize,
    pub axis: usize,
}

/// The axes of a grid, at least one, with the same datasets in each.
pub(crate) struct Nearest(Vec<Axis>);

/// A search's working memory, with a step for each axis.
#[derive(Default)]
pub(crate) struct Search(Vec<Step>);

#[derive(Clone, Default)]
struct Step {
    wanted: f64,
    /// Among the values of all datasets.
    nearest: f64,
    found: Vec<Entry>,
}

impl Step {
    fn is_in(&self, part: &Part, matching: Matching) -> bool {
        matching.spans(part, self.wanted) || matching.spans(part, self.nearest)
    }
}

impl Nearest {
    pub(crate) fn new(mut axes: Vec<Axis>) -> Self {
        for axis in &mut axes {
            axis.known = HashMap::default();
            axis.entries = axis
                .parts
                .iter()
                .flat_map(|it| it.entries.clone())
                .collect();
            axis.entries.sort_by(|a, b| a.value.total_cmp(&b.value));
        }
        Self(axes)
    }

    /// Passes on each dataset that has the cell nearest to a point, and the number of that cell.
    pub(crate) fn cells(
        &self,
        point: impl Iterator<Item = f64>,
        Search(steps): &mut Search,
        mut each: impl FnMut(usize, usize),
    ) -> Result<(), Repeated> {
        steps.resize(self.0.len(), Step::default());
        for ((axis, wanted), step) in self.0.iter().zip(point).zip(&mut *steps) {
            let Some(nearest) = axis.matching.nearest(&axis.entries, wanted) else {
                return Ok(());
            };
            (step.wanted, step.nearest) = (wanted, nearest);
            axis.matching.find(&axis.entries, nearest, &mut step.found);
        }
        let holders = |at: usize| {
            let (parts, found) = (&self.0[at].parts, steps[at].found.iter());
            found.map(move |it| &parts[it.part as usize].datasets)
        };
        let rarest = (0..self.0.len()).min_by_key(|at| holders(*at).map(Vec::len).sum::<usize>());
        let mut is_held = false;
        for &dataset in holders(rarest.unwrap_or(0)).flatten() {
            if let Some(cell) = self.cell(dataset, steps)? {
                each(dataset as usize, cell);
                is_held = true;
            }
        }
        for dataset in if is_held {
            Vec::new()
        } else {
            self.around(steps)
        } {
            for (axis, step) in self.0.iter().zip(&mut *steps) {
                let own = &axis.part_of(dataset).entries;
                let nearest = axis.matching.nearest(own, step.wanted);
                (axis.matching).find(own, nearest.unwrap_or(f64::NAN), &mut step.found);
            }
            if let Some(cell) = self.cell(dataset, steps)? {
                each(dataset as usize, cell);
            }
        }
        Ok(())
    }

    /// The cell of `dataset` that each step has found, if any.
    fn cell(&self, dataset: u32, steps: &[Step]) -> Result<Option<usize>, Repeated> {
        let (mut cell, mut repeated) = (0, None);
        for (at, (axis, Step { found, .. })) in self.0.iter().zip(steps).enumerate() {
            let (part, stride) = axis.datasets[dataset as usize];
            let mut own = found[found.partition_point(|it| it.part < part)..].iter();
            let Some(entry) = own.next().filter(|it| it.part == part) else {
                return Ok(None);
            };
            cell += entry.position as usize * stride as usize;
            repeated = repeated.or(own.next().filter(|it| it.part == part).map(|_| at));
        }
        let dataset = dataset as usize;
        repeated.map_or(Ok(Some(cell)), |axis| Err(Repeated { dataset, axis }))
    }

    /// The datasets that span the point on every axis.
    fn around(&self, steps: &[Step]) -> Vec<u32> {
        let axes = || self.0.iter().zip(steps);
        let finest = axes().max_by_key(|(axis, _)| axis.parts.len()).into_iter();
        let parts = finest.flat_map(|(axis, step)| {
            (axis.parts.iter()).filter(|part| step.is_in(part, axis.matching))
        });
        let spans = |dataset: &u32| {
            axes().all(|(axis, step)| step.is_in(axis.part_of(*dataset), axis.matching))
        };
        let datasets = parts.flat_map(|part| &part.datasets).copied();
        datasets.filter(spans).collect()
    }
}
