//! Our kernel for variances, covariances, correlations and regressions.
//!
//! DataFusion's divides for every value. This sums the deviations from a stretch's first value,
//! which keeps the variance of a constant exactly zero, and divides once.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array, UInt64Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};

use super::numbers::Numbers;
use super::reduce::{Reducer, counted, each_piece};
use crate::Result;
use crate::nd::simd::vectorized;

const LANES: usize = 4;

/// A column of a state, after the count. Arguments are numbered from 0.
#[derive(Clone, Copy)]
pub(super) enum Moment {
    Mean(usize),
    /// The sum of the squares of the deviations from the mean.
    Squares(usize),
    /// The sum of the products of the deviations of both arguments.
    Products,
}

#[derive(Clone, Copy, Default)]
struct Totals {
    count: u64,
    means: [f64; 2],
    squares: [f64; 2],
    products: f64,
}

impl Totals {
    /// Of the first `N` of `columns`, which have one length above zero.
    #[inline(always)]
    fn of<const N: usize>(columns: [&[f64]; 2]) -> Self {
        let (count, firsts) = (columns[0].len(), columns.map(|values| values[0]));
        let (mut sums, mut squares) = ([[0.0; LANES]; 2], [[0.0; LANES]; 2]);
        let mut products = [0.0; LANES];
        let mut add = |lane: usize, values: [f64; 2]| {
            let deviations = [values[0] - firsts[0], values[1] - firsts[1]];
            for column in 0..N {
                sums[column][lane] += deviations[column];
                squares[column][lane] += deviations[column] * deviations[column];
            }
            if N == 2 {
                products[lane] += deviations[0] * deviations[1];
            }
        };
        let [(xs, x_rest), (ys, y_rest)] = columns.map(<[f64]>::as_chunks::<LANES>);
        for (xs, ys) in xs.iter().zip(ys) {
            (0..LANES).for_each(|lane| add(lane, [xs[lane], ys[lane]]));
        }
        // The first value deviates by nothing, so it pads the rest.
        let padded = |rest: &[f64], lane, column: usize| *rest.get(lane).unwrap_or(&firsts[column]);
        (0..LANES).for_each(|lane| add(lane, [padded(x_rest, lane, 0), padded(y_rest, lane, 1)]));

        let total = |lanes: [f64; LANES]| lanes.iter().sum::<f64>();
        let sums = sums.map(total);
        let shifts = sums.map(|sum| sum / count as f64);
        Self {
            count: count as u64,
            means: [0, 1].map(|it| firsts[it] + shifts[it]),
            squares: [0, 1].map(|it| total(squares[it]) - sums[it] * shifts[it]),
            products: total(products) - sums[0] * shifts[1],
        }
    }

    /// Chan's rule for joining the moments of two samples.
    #[inline(always)]
    fn add<const N: usize>(&mut self, other: Self) {
        let share = other.count as f64 / (self.count + other.count) as f64;
        let weight = self.count as f64 * share;
        let gaps = [0, 1].map(|it| other.means[it] - self.means[it]);
        for (column, gap) in gaps.iter().enumerate().take(N) {
            self.means[column] += gap * share;
            self.squares[column] += other.squares[column] + weight * gap * gap;
        }
        if N == 2 {
            self.products += other.products + weight * gaps[0] * gaps[1];
        }
        self.count += other.count;
    }
}

/// The moments of `N` arguments.
pub(super) struct Moments<const N: usize> {
    state: &'static [Moment],
    totals: Vec<Totals>,
}

impl<const N: usize> Moments<N> {
    pub(super) fn boxed(state: &'static [Moment]) -> Box<dyn Reducer> {
        let totals = Vec::new();
        Box::new(Self { state, totals })
    }
}

impl<const N: usize> Reducer for Moments<N> {
    fn update(
        &mut self,
        values: &[ArrayRef],
        taken: Option<&BooleanBuffer>,
        groups: &Numbers,
        count: usize,
    ) -> Result<()> {
        self.totals.resize(count, Totals::default());
        let counted = counted(values, taken);
        let [x, y] = [0, N - 1].map(|column| cast(&values[column], &DataType::Float64));
        let columns = [x?, y?];
        let [x, y] = (columns.each_ref()).map(|it| &it.as_primitive::<Float64Type>().values()[..]);
        vectorized(
            #[inline(always)]
            || {
                each_piece(
                    &mut self.totals,
                    groups,
                    counted.as_ref(),
                    x.len(),
                    #[inline(always)]
                    |total, cells| total.add::<N>(Totals::of::<N>([&x[cells.clone()], &y[cells]])),
                    #[inline(always)]
                    |total, cell| {
                        total.add::<N>(Totals {
                            count: 1,
                            means: [x[cell], y[cell]],
                            ..Totals::default()
                        })
                    },
                )
            },
        );
        Ok(())
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.totals[..])
    }

    fn finish(self: Box<Self>) -> Result<Vec<ArrayRef>> {
        let counts = self.totals.iter().map(|totals| totals.count);
        let mut columns: Vec<ArrayRef> = vec![Arc::new(UInt64Array::from_iter_values(counts))];
        for moment in self.state {
            let values = self.totals.iter().map(|totals| match *moment {
                Moment::Mean(column) => totals.means[column],
                Moment::Squares(column) => totals.squares[column],
                Moment::Products => totals.products,
            });
            columns.push(Arc::new(Float64Array::from_iter_values(values)));
        }
        Ok(columns)
    }
}
