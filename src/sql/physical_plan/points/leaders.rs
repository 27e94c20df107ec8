//! Reads the best datasets first under a sort with a limit, so that its filter rules out the rest.

use arrow::buffer::BooleanBuffer;
use arrow::compute::{SortOptions, sort_to_indices};

use super::hints::Ranking;
use crate::Result;
use crate::sql::physical_plan::partition_run::PartitionRun;
use crate::table::scan::{Chunk, ViewColumn};

/// Leaders lie scattered, and each costs a block of every column.
const MAX_LEADERS: usize = 512;

/// Each round of leaders ends at so many times as many as the one before.
const GROWTH: usize = 8;

/// The datasets of `chunk` in rounds: the best by the stats of `variable`, the next best, and last
/// all others.
pub(super) async fn best_first(
    run: &PartitionRun,
    chunk: Chunk,
    (variable, ranking): &(ViewColumn, Ranking),
) -> Result<Vec<Chunk>> {
    let bounds = chunk.bounds(&run.scan.table, &variable.field, &run.counters);
    let Some(bounds) = bounds.await? else {
        return Ok(vec![chunk]);
    };
    let options = SortOptions::new(ranking.is_descending, false);
    let best = bounds.column(usize::from(ranking.is_descending));
    let leaders = sort_to_indices(best, Some(options), Some(ranking.rows.min(MAX_LEADERS)))?;
    let (mut rounds, mut rest) = (Vec::new(), BooleanBuffer::new_set(chunk.len()));
    let (mut start, mut end) = (0, 1);
    while start < leaders.len() {
        let mut wanted = vec![false; chunk.len()];
        let round = &leaders.values()[start..end.min(leaders.len())];
        round.iter().for_each(|row| wanted[*row as usize] = true);
        let wanted = BooleanBuffer::from(wanted);
        rounds.push(chunk.keep(&wanted)?);
        rest = &rest ^ &wanted;
        (start, end) = (end, end * GROWTH);
    }
    rounds.push(chunk.keep(&rest)?);
    Ok(rounds)
}
