//! Estimates the rows of a scan from a sample of its datasets, without reading any values.

use std::sync::Arc;

use arrow::datatypes::Schema;
use futures::TryStreamExt;
use futures::future::try_join_all;

use super::formulas::Formulas;
use super::partition_run::PartitionRun;
use super::points::PointsExec;
use super::scan::Scan;
use crate::Result;
use crate::table::scan::{Chunk, RowRange};

/// The sample is this many stretches of datasets, evenly spread. Each costs a few small reads.
const STRETCHES: u64 = 8;
const STRETCH_ROWS: u64 = 128;

/// The share of rows that is taken to pass the conditions on values.
const PASSING_SHARE: f64 = 0.2;

/// The rows of `scan` before its limit. `points` is its node, if they are cells.
pub(crate) async fn estimate_rows(scan: &Scan, points: Option<&PointsExec>) -> Result<f64> {
    let ranges = scan.description.partitions.concat();
    let sample = sample(&ranges);
    let counts = sample.iter().map(|range| count(scan, points, range));
    let counts = try_join_all(counts.collect::<Vec<_>>()).await?;
    let (all, passed) = (counts.iter()).fold((0, 0), |sums, it| (sums.0 + it.0, sums.1 + it.1));

    let sampled = datasets(&sample).max(1) as f64;
    // What the sample misses is rarer than one of its datasets.
    let passed = match passed {
        0 => all as f64 / sampled / 2.0,
        _ => passed as f64,
    };
    let share = match scan.pushdown.tests_values() {
        true => PASSING_SHARE,
        false => 1.0,
    };
    Ok(passed * share * datasets(&ranges) as f64 / sampled)
}

fn datasets(ranges: &[RowRange]) -> u64 {
    ranges.iter().map(|it| it.rows.end - it.rows.start).sum()
}

fn sample(ranges: &[RowRange]) -> Vec<RowRange> {
    let step = datasets(ranges).div_ceil(STRETCHES).max(1);
    let (mut sample, mut skip) = (Vec::new(), 0);
    for RowRange { fragment, rows } in ranges {
        let mut start = rows.start + skip;
        while start < rows.end {
            sample.push(RowRange {
                fragment: *fragment,
                rows: start..rows.end.min(start + step.min(STRETCH_ROWS)),
            });
            start += step;
        }
        skip = start - rows.end;
    }
    sample
}

/// The rows that `range` has in the view, and those in datasets that the filters leave.
async fn count(scan: &Scan, points: Option<&PointsExec>, range: &RowRange) -> Result<(u64, u64)> {
    let (description, pushdown) = (scan.description.clone(), scan.pushdown.clone());
    let run = Arc::new(PartitionRun::unobserved(
        description,
        pushdown,
        vec![range.clone()],
    ));
    let chunk = Chunk::new(range.fragment, vec![range.rows.clone()]);
    let sizes = match points {
        Some(points) => {
            let reader = points.reader(run.clone(), Formulas::default())?;
            let grid = reader.grid(&chunk).await?;
            (0..chunk.len()).map(|row| grid.cells(row) as u64).collect()
        }
        None => vec![1; chunk.len()],
    };
    let left = run.candidates(
        run.ranges.clone(),
        Schema::empty().into(),
        chunk.len(),
        None,
    );
    let left: Vec<_> = left.try_collect().await?;
    let passed = left.iter().flat_map(Chunk::rows);
    let passed = passed.map(|row| sizes[(row - range.rows.start) as usize]);
    Ok((sizes.iter().sum(), passed.sum()))
}
