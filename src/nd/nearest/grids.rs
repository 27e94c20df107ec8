//! Tells apart the grids that some datasets are on, and chooses one for a point.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use foldhash::HashMap;

use super::axis::{Axis, Entry, Match};

/// Datasets that differ in just one coordinate are on one grid, and so are their neighbours.
pub(super) struct Grids {
    /// By axis, the distinct ones.
    lines: Vec<Vec<Line>>,
    /// For each grid, its line on each axis.
    grids: Vec<Vec<usize>>,
}

/// The values of one coordinate in all datasets of a grid.
struct Line {
    entries: Vec<Entry>,
    span: RangeInclusive<f64>,
}

/// How a line matches a wanted value.
#[derive(Clone, Copy)]
struct Fit {
    own: Match,
    /// It is a time before or after all of the line's, and another grid has the nearest.
    is_out_of_period: bool,
}

impl Grids {
    pub(super) fn new(axes: &[Axis]) -> Self {
        let groups = groups(axes);
        let mut grids = vec![Vec::new(); groups.len()];
        let lines = axes.iter().map(|axis| {
            let (mut lines, mut known) = (Vec::new(), HashMap::default());
            for (grid, datasets) in grids.iter_mut().zip(&groups) {
                let parts = BTreeSet::from_iter(datasets.iter().map(|it| axis.datasets[*it].0));
                grid.push(*known.entry(parts).or_insert_with_key(|parts| {
                    let entries = axis.entries_of(parts.iter().copied());
                    let span = axis.matching.span(&entries);
                    lines.push(Line { entries, span });
                    lines.len() - 1
                }));
            }
            lines
        });
        let lines = lines.collect();
        Self { lines, grids }
    }

    /// The nearest cell of a grid that lies around a point. For each axis, `point` has the wanted
    /// value and its match among all datasets.
    pub(super) fn nearest(&self, axes: &[Axis], point: &[(f64, Match)]) -> Option<Vec<Match>> {
        let (mut fits, mut order) = (Vec::new(), Vec::new());
        for ((axis, lines), &(wanted, best)) in axes.iter().zip(&self.lines).zip(point) {
            let spans = |line: &Line| axis.matching.is_in(&line.span, wanted);
            let is_inside = lines.iter().any(spans);
            let fit = |line: &Line| {
                let own = axis.matching.nearest(&line.entries, wanted)?;
                let ends = line.entries.first()?.value..=line.entries.last()?.value;
                let is_out_of_period =
                    axis.matching.is_time && !ends.contains(&wanted) && own.value != best.value;
                (!is_inside || spans(line) || own.distance <= best.distance).then_some(Fit {
                    own,
                    is_out_of_period,
                })
            };
            fits.push(Vec::from_iter(lines.iter().map(fit)));
            // An axis on which the point is outside all grids rules out none, so it is compared first.
            order.push((is_inside, !axis.matching.is_time, order.len()));
        }
        order.sort_unstable();
        let around = self.grids.iter().filter_map(|grid| {
            let own = grid.iter().zip(&fits).map(|(line, all)| all[*line]);
            own.collect::<Option<Vec<_>>>()
        });
        let is_out = |cell: &[Fit]| cell.iter().any(|it| it.is_out_of_period);
        let best = around.min_by(|a, b| {
            let compared = order.iter().map(|&(.., at)| {
                let (a, b) = (a[at].own, b[at].own);
                (a.distance.total_cmp(&b.distance)).then(b.value.total_cmp(&a.value))
            });
            compared.fold(is_out(a).cmp(&is_out(b)), Ordering::then)
        });
        Some(best?.iter().map(|it| it.own).collect())
    }
}

/// The datasets of each grid.
fn groups(axes: &[Axis]) -> Vec<Vec<usize>> {
    let count = axes.first().map_or(0, |axis| axis.datasets.len());
    // Datasets share a row along an axis if they have the same parts on all others.
    let rows_of = |dataset: usize| {
        (0..axes.len()).map(move |along| {
            let parts = axes.iter().map(|axis| axis.datasets[dataset].0);
            Vec::from_iter(
                parts
                    .enumerate()
                    .map(|(at, part)| (at != along).then_some(part)),
            )
        })
    };
    let mut rows: HashMap<_, Vec<usize>> = HashMap::default();
    for dataset in 0..count {
        rows_of(dataset).for_each(|row| rows.entry(row).or_default().push(dataset));
    }
    let (mut groups, mut is_placed) = (Vec::new(), vec![false; count]);
    for first in 0..count {
        let (mut group, mut reached) = (Vec::new(), vec![first]);
        while let Some(dataset) = reached.pop() {
            if !std::mem::replace(&mut is_placed[dataset], true) {
                group.push(dataset);
                reached.extend(
                    rows_of(dataset)
                        .filter_map(|row| rows.remove(&row))
                        .flatten(),
                );
            }
        }
        groups.extend(Some(group).filter(|it| !it.is_empty()));
    }
    groups
}
