//! Where rows start among the items of a page, and the lists that some of them make.

use std::ops::Range;

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::{NullBuffer, OffsetBuffer};

/// The rows that start in some levels.
#[derive(Default)]
pub(super) struct RowStarts {
    /// The first item of each, counted from the first of these levels.
    pub items: Vec<usize>,
    /// The positions of those in which the variable is absent, ascending.
    pub absent: Vec<usize>,
}

/// [`RowStarts`] at their place in a page.
pub(super) struct StartsInPage<'a> {
    pub first_row: usize,
    pub first_item: usize,
    pub starts: &'a RowStarts,
}

/// The rows that are read, one after the other.
pub(super) struct Lists {
    offsets: Vec<usize>,
    absent: Vec<usize>,
    /// The item of the page at which the last of `offsets` lies.
    item: usize,
}

impl Lists {
    pub(super) fn with_capacity(rows: usize) -> Self {
        let mut offsets = Vec::with_capacity(rows + 1);
        offsets.push(0);
        Self {
            offsets,
            absent: Vec::new(),
            item: 0,
        }
    }

    /// Begins consecutive rows with `row`, and returns its first item.
    pub(super) fn begin(&mut self, known: &StartsInPage, row: usize) -> usize {
        self.item = known.first_item + known.starts.items[row - known.first_row];
        self.item
    }

    /// Takes in what is `known` of `rows`, which were begun: where they end, and which are
    /// absent. Returns the first row whose start is still unknown.
    pub(super) fn extend(&mut self, known: &StartsInPage, rows: &Range<usize>) -> usize {
        let RowStarts { items, absent } = known.starts;
        let position = |row: usize| row.saturating_sub(known.first_row).min(items.len());
        let ends = &items[position(rows.start + 1)..position(rows.end + 1)];
        // A row that began in an earlier block is still open.
        let first_list = self.offsets.len() - usize::from(rows.start >= known.first_row);
        let own = position(rows.start)..position(rows.end);
        let absent = absent[absent.partition_point(|at| *at < own.start)..].iter();
        let absent = absent.take_while(|at| **at < own.end);
        self.absent
            .extend(absent.map(|at| first_list + at - own.start));

        let (offset, item) = (self.offsets[self.offsets.len() - 1], self.item);
        let first = known.first_item;
        self.offsets
            .extend(ends.iter().map(|end| offset + (first + end - item)));
        self.item = ends.last().map_or(item, |end| first + end);
        known.first_row + position(rows.end + 1)
    }

    /// The item of the page after the last row.
    pub(super) fn end(&self) -> usize {
        self.item
    }

    /// The number of items in each row.
    pub(super) fn lengths(&self) -> impl Iterator<Item = usize> {
        self.offsets.windows(2).map(|pair| pair[1] - pair[0])
    }

    /// `None` if there are too many items for a list array.
    pub(super) fn finish(self) -> Option<(OffsetBuffer<i32>, Option<NullBuffer>)> {
        let rows = self.offsets.len() - 1;
        i32::try_from(self.offsets[rows]).ok()?;
        let offsets = self.offsets.iter().map(|offset| *offset as i32);
        let nulls = (!self.absent.is_empty()).then(|| {
            let mut present = BooleanBufferBuilder::new(rows);
            present.append_n(rows, true);
            (self.absent.iter()).for_each(|row| present.set_bit(*row, false));
            present.finish().into()
        });
        Some((OffsetBuffer::new(offsets.collect()), nulls))
    }
}
