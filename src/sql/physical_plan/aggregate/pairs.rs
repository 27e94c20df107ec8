//! Numbers the pairs of two kinds of numbers, in the order in which they come up.

use foldhash::HashMap;

use super::numbers::{Numbers, Stretch};

/// In a slot whose pair has not come up.
const UNSEEN: u32 = u32::MAX;

/// A table with a slot for every possible pair may have so many, or so many for each pair seen.
const FREE_SLOTS: usize = 1 << 16;
const SLOTS_PER_PAIR: usize = 16;

#[derive(Default)]
pub(super) struct Pairs {
    /// By number.
    pub seen: Vec<[u32; 2]>,
    /// A row of `width` slots for each first number, unless `sparse` is used.
    slots: Vec<u32>,
    width: usize,
    sparse: Option<HashMap<[u32; 2], u32>>,
}

impl Pairs {
    pub(super) fn bytes(&self) -> usize {
        let hashed = self.sparse.as_ref().map_or(0, HashMap::capacity);
        size_of::<u32>() * (2 * self.seen.capacity() + self.slots.capacity() + 4 * hashed)
    }

    /// The number of the pair in each cell. The first and second numbers are below `bounds`.
    pub(super) fn number(
        &mut self,
        firsts: Numbers,
        seconds: Numbers,
        bounds: [usize; 2],
    ) -> Numbers {
        self.make_room(bounds);
        let (seen, width) = (&mut self.seen, self.width);
        let mut add = |pair| {
            seen.push(pair);
            seen.len() as u32 - 1
        };
        if let Some(sparse) = &mut self.sparse {
            return zipped(firsts, seconds, |pair| {
                *sparse.entry(pair).or_insert_with(|| add(pair))
            });
        }
        let slots = &mut self.slots[..];
        zipped(firsts, seconds, |pair @ [first, second]| {
            let slot = &mut slots[first as usize * width + second as usize];
            if *slot == UNSEEN {
                *slot = add(pair);
            }
            *slot
        })
    }

    fn make_room(&mut self, [firsts, seconds]: [usize; 2]) {
        let width = seconds.next_power_of_two();
        // A table that is there may grow further, so that the two forms do not take turns.
        let slack = if self.sparse.is_some() { 1 } else { 2 };
        let numbered = self.seen.iter().copied().zip(0..);
        if firsts * width > slack * FREE_SLOTS.max(SLOTS_PER_PAIR * self.seen.len()) {
            self.slots = Vec::new();
            self.sparse.get_or_insert_with(|| numbered.collect());
        } else if self.sparse.take().is_some() || width != self.width {
            (self.slots, self.width) = (vec![UNSEEN; firsts * width], width);
            for ([first, second], number) in numbered {
                self.slots[first as usize * width + second as usize] = number;
            }
        } else {
            self.slots.resize(firsts * width, UNSEEN);
        }
    }
}

/// What `combine` makes of the two numbers of each cell.
fn zipped(firsts: Numbers, seconds: Numbers, mut combine: impl FnMut([u32; 2]) -> u32) -> Numbers {
    match (firsts, seconds) {
        (Numbers::Stretches(firsts), Numbers::Stretches(mut seconds)) => {
            let (mut both, mut at) = (Vec::with_capacity(firsts.len() + seconds.len()), 0);
            for mut first in firsts {
                while first.len > 0 {
                    let second = &mut seconds[at];
                    let len = first.len.min(second.len);
                    let number = combine([first.number, second.number]);
                    both.push(Stretch { len, number });
                    (first.len, second.len) = (first.len - len, second.len - len);
                    at += usize::from(second.len == 0);
                }
            }
            Numbers::Stretches(both)
        }
        (Numbers::Stretches(firsts), Numbers::Cells(mut seconds)) => {
            let mut start = 0;
            for Stretch { len, number } in firsts {
                for second in &mut seconds[start..][..len as usize] {
                    *second = combine([number, *second]);
                }
                start += len as usize;
            }
            Numbers::Cells(seconds)
        }
        (Numbers::Cells(mut firsts), seconds) => {
            let seconds = match seconds {
                Numbers::Cells(seconds) => seconds,
                stretches => stretches.expanded(u32::from),
            };
            for (first, second) in firsts.iter_mut().zip(seconds) {
                *first = combine([*first, second]);
            }
            Numbers::Cells(firsts)
        }
    }
}
