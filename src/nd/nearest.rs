//! Finds the nearest cell of a grid whose parts lie in many datasets.
//!
//! Each coordinate is matched on its own, among its values in all datasets. Values are floats here,
//! whatever they stand for.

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
    least: f64,
    greatest: f64,
    datasets: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Entry {
    value: f64,
    part: u32,
    position: u32,
}

/// One coordinate in all datasets.
#[derive(Default)]
pub(crate) struct Axis {
    pub matching: Matching,
    parts: Vec<Part>,
    /// The parts by the bits of their values, while datasets are added.
    known: HashMap<Vec<u64>, u32>,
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
            self.entries.extend(numbers.map(|(value, position)| Entry {
                value: value + 0.0,
                part,
                position,
            }));
            self.parts.push(Part {
                least: values.iter().copied().fold(f64::INFINITY, f64::min),
                greatest: values.iter().copied().fold(f64::NEG_INFINITY, f64::max),
                datasets: Vec::new(),
            });
            self.known.insert(bits.to_vec(), part);
            part
        });
        (self.parts[part as usize].datasets).push(self.datasets.len() as u32);
        self.datasets.push((part, stride as u32));
    }

    /// The nearest value, unless it is too far. Of two, it is the greater, as in xarray.
    fn nearest(&self, wanted: f64) -> Option<f64> {
        let (least, greatest) = (self.entries.first()?.value, self.entries.last()?.value);
        let matching = self.matching;
        let is_off_earth = wanted.abs() > 90.0 && least >= -90.0 && greatest <= 90.0;
        if !wanted.is_finite() || (matching.ends_at_poles && is_off_earth) {
            return None;
        }
        let around = |wanted: f64| {
            let wanted = match matching.is_narrow && (wanted as f32).is_finite() {
                true => f64::from(wanted as f32),
                false => wanted,
            };
            let above = self.entries.partition_point(|it| it.value < wanted);
            let both = [Some(above), above.checked_sub(1)].into_iter().flatten();
            let both = both.filter_map(|at| self.entries.get(at));
            both.map(move |it| (it.value, (it.value - wanted).abs()))
        };
        let turns = (((least + greatest) / 2.0 - wanted) / TURN).round();
        let others = [turns, turns - 1.0, turns + 1.0].into_iter();
        let others = others.filter(|turns| matching.wraps && *turns != 0.0);
        let candidates = around(wanted).chain(others.flat_map(|it| around(wanted + it * TURN)));
        let (value, distance) = candidates.min_by(|a, b| a.1.total_cmp(&b.1))?;
        (matching.tolerance.is_none_or(|most| distance <= most)).then_some(value)
    }

    fn turns(&self, value: f64) -> impl Iterator<Item = f64> {
        let all = [value, value - TURN, value + TURN].into_iter();
        all.take(if self.matching.wraps { 3 } else { 1 })
    }

    /// Where the parts have `value`, by part. One that has it at several turns counts for the first.
    fn find(&self, value: f64, found: &mut Vec<Entry>) {
        found.clear();
        for value in self.turns(value) {
            let start = self.entries.partition_point(|it| it.value < value);
            found.extend(
                self.entries[start..]
                    .iter()
                    .take_while(|it| it.value == value),
            );
        }
        found.sort_by_key(|it| it.part);
        found.dedup_by(|later, first| later.part == first.part && later.value != first.value);
    }

    fn spans(&self, part: &Part, value: f64) -> bool {
        (self.turns(value)).any(|it| (part.least..=part.greatest).contains(&it))
    }

    fn part_of(&self, dataset: u32) -> u32 {
        self.datasets[dataset as usize].0
    }
}

/// Why a point has no one nearest cell. Each names a dataset and an axis.
pub(crate) enum Doubt {
    /// The dataset has the nearest value more than once.
    Repeated(usize, usize),
    /// The point is within the dataset, but the nearest value is one that only others have.
    OtherGrid(usize, usize),
}

/// The axes of a grid, at least one, with the same datasets in each.
pub(crate) struct Nearest(Vec<Axis>);

/// A search's working memory: for each axis, the nearest value and who has it.
#[derive(Default)]
pub(crate) struct Search(Vec<(f64, Vec<Entry>)>);

impl Nearest {
    pub(crate) fn new(mut axes: Vec<Axis>) -> Self {
        for axis in &mut axes {
            axis.known = HashMap::default();
            axis.entries.sort_by(|a, b| a.value.total_cmp(&b.value));
        }
        Self(axes)
    }

    /// Passes on each dataset that has the cell nearest to a point, and the number of that cell.
    pub(crate) fn cells(
        &self,
        point: impl Iterator<Item = f64>,
        Search(search): &mut Search,
        mut each: impl FnMut(usize, usize),
    ) -> Result<(), Doubt> {
        search.resize(self.0.len(), Default::default());
        for ((axis, wanted), (value, found)) in self.0.iter().zip(point).zip(&mut *search) {
            let Some(nearest) = axis.nearest(wanted) else {
                return Ok(());
            };
            *value = nearest;
            axis.find(nearest, found);
        }
        let holders = |at: usize| {
            let (parts, found) = (&self.0[at].parts, search[at].1.iter());
            found.map(move |it| &parts[it.part as usize].datasets)
        };
        let rarest = (0..self.0.len()).min_by_key(|at| holders(*at).map(Vec::len).sum::<usize>());
        let mut is_held = false;
        for &dataset in holders(rarest.unwrap_or(0)).flatten() {
            if let Some(cell) = self.cell(dataset, search)? {
                each(dataset as usize, cell);
                is_held = true;
            }
        }
        if is_held {
            Ok(())
        } else {
            self.check_gap(search)
        }
    }

    fn cell(&self, dataset: u32, search: &[(f64, Vec<Entry>)]) -> Result<Option<usize>, Doubt> {
        let (mut cell, mut repeated) = (0, None);
        for (at, (axis, (_, found))) in self.0.iter().zip(search).enumerate() {
            let (part, stride) = axis.datasets[dataset as usize];
            let mut own = found[found.partition_point(|it| it.part < part)..].iter();
            let Some(entry) = own.next().filter(|it| it.part == part) else {
                return Ok(None);
            };
            cell += entry.position as usize * stride as usize;
            repeated = repeated.or(own.next().filter(|it| it.part == part).map(|_| at));
        }
        repeated.map_or(Ok(Some(cell)), |at| {
            Err(Doubt::Repeated(dataset as usize, at))
        })
    }

    /// For a cell that no dataset has: that is a gap in the grid, unless some dataset spans it.
    fn check_gap(&self, search: &[(f64, Vec<Entry>)]) -> Result<(), Doubt> {
        let axes = || self.0.iter().zip(search);
        let Some((finest, (value, _))) = axes().max_by_key(|(axis, _)| axis.parts.len()) else {
            return Ok(());
        };
        let parts = finest.parts.iter().filter(|it| finest.spans(it, *value));
        for &dataset in parts.flat_map(|part| &part.datasets) {
            let part = |axis: &Axis| axis.part_of(dataset);
            if axes().all(|(axis, (value, _))| axis.spans(&axis.parts[part(axis) as usize], *value))
                && let Some(at) = axes()
                    .position(|(axis, (_, found))| found.iter().all(|it| it.part != part(axis)))
            {
                return Err(Doubt::OtherGrid(dataset as usize, at));
            }
        }
        Ok(())
    }
}
