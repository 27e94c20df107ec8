//! Runs futures ahead of their consumer: few at first, and more as it shows that it wants them.

use futures::stream::{self, FuturesOrdered};
use futures::{Stream, StreamExt};

use super::chunk::READ_AHEAD;

/// How many times as many futures run after each result that is taken.
const GROWTH: usize = 4;

/// The results of `works` in order, with up to `most` of them under way. A query with a limit may
/// stop at the first.
pub(super) fn ramped<F: Future>(
    mut works: impl Iterator<Item = F>,
    most: usize,
) -> impl Stream<Item = F::Output> {
    let (mut running, mut width) = (FuturesOrdered::new(), READ_AHEAD.min(most));
    stream::poll_fn(move |context| {
        let room = width - running.len();
        running.extend(works.by_ref().take(room));
        let next = running.poll_next_unpin(context);
        if next.is_ready() {
            width = most.min(width * GROWTH);
        }
        next
    })
}
