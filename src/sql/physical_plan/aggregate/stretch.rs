//! What the groups of some cells are handed over as.

/// Consecutive cells of a slab that belong to one group.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stretch {
    pub len: u32,
    pub group: u32,
}
