//! The way from the positions along one dimension to those along another.

use std::ops::Range;

use foldhash::HashMap;

/// In place of a target.
const NOWHERE: u32 = u32::MAX;

/// Stretches of positions, each with a target or none.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Route {
    ends: Vec<u32>,
    /// That of the first position of each stretch.
    targets: Vec<u32>,
    /// 0 if all positions of a stretch share a target, and 1 if their targets count up.
    pub(super) step: usize,
    pub(super) has_gaps: bool,
}

impl Route {
    /// From the samples in `window` to their instances, if each instance has the next `counts`.
    pub(super) fn of_counts(counts: &[u32], window: Range<usize>) -> Self {
        let targets = (0..counts.len()).map(Some);
        Self::over(counts, targets, 0, window)
    }

    /// From the same samples to those that have the same place under the `other` counts. Each of
    /// those is 0 or the same, unless ours is 0.
    pub(super) fn lined_up(counts: &[u32], other: &[u32], window: Range<usize>) -> Self {
        let starts = other.iter().scan(0, |end, &count| {
            *end += count as usize;
            Some((count > 0).then_some(*end - count as usize))
        });
        Self::over(counts, starts, 1, window)
    }

    fn over(
        counts: &[u32],
        targets: impl Iterator<Item = Option<usize>>,
        step: usize,
        window: Range<usize>,
    ) -> Self {
        let (mut route, mut start) = (Self::default(), 0);
        route.step = step;
        for (&count, target) in counts.iter().zip(targets) {
            let end = start + count as usize;
            let (from, to) = (start.max(window.start), end.min(window.end));
            if from < to {
                route.push(to - from, target.map(|it| it + (from - start) * step));
            }
            start = end;
        }
        route.push(window.len() - route.len(), None);
        route
    }

    /// Adds `len` positions at the end.
    pub(super) fn push(&mut self, len: usize, target: Option<usize>) {
        if len == 0 {
            return;
        }
        let (start, last) = (self.len(), self.ends.len().checked_sub(1));
        match last.filter(|last| self.target(*last, start) == target) {
            Some(last) => self.ends[last] += len as u32,
            None => {
                self.ends.push((start + len) as u32);
                self.targets.push(target.map_or(NOWHERE, |it| it as u32));
                self.has_gaps |= target.is_none();
            }
        }
    }

    /// The number of positions.
    pub(super) fn len(&self) -> usize {
        self.ends.last().map_or(0, |end| *end as usize)
    }

    pub(super) fn bytes(&self) -> usize {
        size_of::<u32>() * (self.ends.capacity() + self.targets.capacity())
    }

    #[inline]
    fn target(&self, stretch: usize, position: usize) -> Option<usize> {
        let start = stretch.checked_sub(1).map_or(0, |it| self.ends[it]);
        let first = Some(self.targets[stretch]).filter(|it| *it != NOWHERE)?;
        Some(first as usize + (position - start as usize) * self.step)
    }

    /// The target of `position`, and the end of its stretch. `hint` keeps the stretch for the next
    /// call, which mostly needs one that follows closely.
    #[inline]
    pub(super) fn at(&self, position: usize, hint: &mut usize) -> (Option<usize>, usize) {
        const NEAR: usize = 16;
        let is_before = |end: &u32| *end as usize <= position;
        let near = &self.ends[(*hint).min(self.ends.len())..];
        let found = near.iter().take(NEAR).position(|end| !is_before(end));
        *hint = match found {
            Some(ahead) if ahead > 0 || *hint == 0 || is_before(&self.ends[*hint - 1]) => {
                *hint + ahead
            }
            _ => self.ends.partition_point(is_before),
        };
        (self.target(*hint, position), self.ends[*hint] as usize)
    }

    /// The positions of each stretch, and the target of the first.
    pub(super) fn stretches(&self) -> impl Iterator<Item = (Range<usize>, Option<usize>)> {
        (0..self.ends.len()).scan(0, |start, stretch| {
            let positions = *start..self.ends[stretch] as usize;
            *start = positions.end;
            Some((positions.clone(), self.target(stretch, positions.start)))
        })
    }

    /// This route, and on from its targets by `next`, which must have them all.
    pub(super) fn then(&self, next: &Self) -> Self {
        let (mut route, mut hint) = (Self::default(), 0);
        for (positions, target) in self.stretches() {
            let target = target.and_then(|it| next.at(it, &mut hint).0);
            route.push(positions.len(), target);
        }
        route
    }

    /// Gives one target to positions that have the same targets, or none, in both routes. Targets
    /// are numbered as they come up. Also returns how many there are.
    pub(super) fn common(&self, other: &Self) -> (Self, usize) {
        let (mut route, mut numbers) = (Self::default(), HashMap::default());
        let (mut position, mut hints) = (0, [0; 2]);
        while position < self.len() {
            let (own, end) = self.at(position, &mut hints[0]);
            let (theirs, their_end) = other.at(position, &mut hints[1]);
            let (next, end) = (numbers.len(), end.min(their_end));
            let pair = [own, theirs].map(|it| it.map_or(NOWHERE, |it| it as u32));
            route.push(end - position, Some(*numbers.entry(pair).or_insert(next)));
            position = end;
        }
        (route, numbers.len())
    }

    /// For a route that [`Self::common`] made: the first position with each target.
    pub(super) fn firsts(&self) -> Vec<usize> {
        let mut firsts = Vec::new();
        for (positions, target) in self.stretches() {
            if target == Some(firsts.len()) {
                firsts.push(positions.start);
            }
        }
        firsts
    }
}
