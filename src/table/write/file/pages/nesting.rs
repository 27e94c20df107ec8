//! Where the rows of a leaf start and which are null, as Lance's repetition and definition levels.
//!
//! There is one level per item, and one per row without items. A repetition level of 1 starts a
//! row. A definition level above zero names the outermost layer that is null, or an empty list.

use std::iter::{from_fn, repeat_n};
use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, BooleanBufferBuilder, StructArray};
use arrow::buffer::NullBuffer;
use arrow::compute::filter;
use lance_encoding::repdef::DefinitionInterpretation as Layer;

use crate::Result;
use crate::nd::used_items;

/// A block counts its levels in 16 bits, so a page has no more rows without items than this.
const MAX_ITEMLESS_ROWS: usize = 1 << 15;

/// The structs of a column that has one leaf, from the outermost, and that leaf.
pub(super) fn structs_and_leaf(mut array: &ArrayRef) -> (Vec<&StructArray>, &ArrayRef) {
    let mut structs = Vec::new();
    while let Some(parent) = array.as_struct_opt() {
        structs.push(parent);
        array = parent.column(0);
    }
    (structs, array)
}

pub(super) struct Nesting {
    /// From the item outwards.
    pub layers: Vec<Layer>,
    /// The first item of each row, and the end of the last. Outside a list, a row is one item.
    offsets: Vec<usize>,
    /// The definition level of each row that is an empty list or below a null, and 0 for the rest.
    row_levels: Vec<u16>,
    item_nulls: Option<NullBuffer>,
}

/// Consecutive items, and the rows that start among them.
pub(super) struct Block {
    pub items: Range<usize>,
    pub rows: Range<usize>,
}

impl Nesting {
    /// The nesting and the items of `column`, which has one leaf.
    ///
    /// `nullable_structs` tells which of its structs are null anywhere in the file, since Lance
    /// [fails on pages](crate::table::reader::page_levels) that differ in that.
    pub fn of(column: &ArrayRef, nullable_structs: &[bool]) -> Result<(Self, ArrayRef)> {
        let (structs, leaf) = structs_and_leaf(column);
        let nulls = (structs.iter().map(|parent| parent.nulls()))
            .fold(leaf.nulls().cloned(), |all, own| {
                NullBuffer::union(all.as_ref(), own)
            });
        let is_null = |row: usize| nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
        // As in Lance's writer, all that lies below a null is null too.
        let is_nullable = |depth: usize| nullable_structs[..depth].contains(&true);
        let has_nulls = is_nullable(structs.len()) || leaf.null_count() > 0;
        let item_layer = |has_nulls: bool| match has_nulls {
            true => Layer::NullableItem,
            false => Layer::AllValidItem,
        };
        let mut nesting = Self {
            layers: vec![item_layer(has_nulls)],
            offsets: (0..=leaf.len()).collect(),
            row_levels: vec![0; leaf.len()],
            item_nulls: nulls.clone(),
        };
        let mut items = leaf.clone();
        if let Some(lists) = leaf.as_list_opt() {
            let lengths = || lists.offsets().lengths().enumerate();
            for (row, len) in lengths() {
                nesting.offsets[row + 1] = nesting.offsets[row] + len * usize::from(!is_null(row));
            }
            items = used_items(lists);
            if items.len() > nesting.offsets[leaf.len()] {
                let mut visible = BooleanBufferBuilder::new(items.len());
                lengths().for_each(|(row, len)| visible.append_n(len, !is_null(row)));
                items = filter(&items, &visible.finish().into())?;
            }
            nesting.item_nulls = items.nulls().filter(|it| it.null_count() > 0).cloned();
            let null_level = 1 + u16::from(items.null_count() > 0);
            let mut has_empty = false;
            for (row, _) in lengths().filter(|(row, len)| *len == 0 || is_null(*row)) {
                has_empty |= !is_null(row);
                nesting.row_levels[row] = null_level + u16::from(has_nulls && !is_null(row));
            }
            let list_layer = match (has_nulls, has_empty) {
                (false, false) => Layer::AllValidList,
                (true, false) => Layer::NullableList,
                (false, true) => Layer::EmptyableList,
                (true, true) => Layer::NullableAndEmptyableList,
            };
            nesting.layers = vec![item_layer(items.null_count() > 0), list_layer];
        }
        for (depth, parent) in structs.iter().enumerate().rev() {
            nesting.layers.push(item_layer(is_nullable(depth + 1)));
            let level = nesting.greatest_definition();
            if let Some(nulls) = parent.nulls() {
                (!nulls.inner())
                    .set_indices()
                    .for_each(|row| nesting.row_levels[row] = level);
            }
        }
        Ok((nesting, items))
    }

    pub fn rows(&self) -> usize {
        self.row_levels.len()
    }

    pub fn is_list(&self) -> bool {
        self.layers.iter().any(Layer::is_list)
    }

    pub fn item_nulls(&self) -> Option<&NullBuffer> {
        self.item_nulls.as_ref()
    }

    /// 0 if there are no definition levels.
    pub fn greatest_definition(&self) -> u16 {
        self.layers.iter().map(Layer::num_def_levels).sum()
    }

    /// `rows` as one block.
    pub fn whole(&self, rows: Range<usize>) -> Block {
        let items = self.offsets[rows.start]..self.offsets[rows.end];
        Block { items, rows }
    }

    /// As many rows from `first` on as one page can hold.
    pub fn page_from(&self, first: usize) -> Block {
        let mut itemless = (first..self.rows()).filter(|row| self.is_itemless(*row));
        self.whole(first..itemless.nth(MAX_ITEMLESS_ROWS).unwrap_or(self.rows()))
    }

    /// The rows of `page` that lie within its first `items` items.
    pub fn rows_within(&self, page: &Block, items: usize) -> Block {
        let ends = &self.offsets[page.rows.start + 1..=page.rows.end];
        let count = ends.partition_point(|end| *end <= page.items.start + items);
        self.whole(page.rows.start..page.rows.start + count)
    }

    /// `page` in blocks of `size` items. A row without items goes with the item after it.
    pub fn blocks(&self, page: &Block, size: usize) -> impl Iterator<Item = Block> {
        let (mut item, mut row) = (page.items.start, page.rows.start);
        from_fn(move || {
            let (first_item, first_row) = (item, row);
            item = page.items.end.min(item + size);
            while row < page.rows.end && (self.offsets[row] < item || item == page.items.end) {
                row += 1;
            }
            (first_item < item).then_some(Block {
                items: first_item..item,
                rows: first_row..row,
            })
        })
    }

    fn is_itemless(&self, row: usize) -> bool {
        self.offsets[row] == self.offsets[row + 1]
    }

    /// How many levels `block` has.
    pub fn levels(&self, block: &Block) -> usize {
        let itemless = block.rows.clone().filter(|row| self.is_itemless(*row));
        block.items.len() + itemless.count()
    }

    pub fn repetition(&self, block: &Block) -> Vec<u16> {
        let (mut levels, mut itemless) = (vec![0; self.levels(block)], 0);
        for row in block.rows.clone() {
            levels[self.offsets[row] - block.items.start + itemless] = 1;
            itemless += usize::from(self.is_itemless(row));
        }
        levels
    }

    pub fn definition(&self, block: &Block) -> Vec<u16> {
        let add_items = |levels: &mut Vec<u16>, items: Range<usize>| match &self.item_nulls {
            Some(nulls) => levels.extend(items.map(|item| u16::from(nulls.is_null(item)))),
            None => levels.extend(repeat_n(0, items.len())),
        };
        let (mut levels, mut item) = (Vec::with_capacity(self.levels(block)), block.items.start);
        for row in block.rows.clone().filter(|row| self.row_levels[*row] > 0) {
            add_items(&mut levels, item..self.offsets[row]);
            levels.push(self.row_levels[row]);
            item = self.offsets[row + 1];
        }
        add_items(&mut levels, item..block.items.end);
        levels
    }

    /// The rows that end in `block`, and its items of a row that goes on.
    pub fn index_entry(&self, block: &Block) -> [u64; 2] {
        let Block { items, rows } = block;
        let started = rows.len() + usize::from(self.offsets[rows.start] > items.start);
        let unfinished = match self.offsets[rows.end] > items.end {
            true => items.end - self.offsets[rows.end - 1].max(items.start),
            false => 0,
        };
        [started - usize::from(unfinished > 0), unfinished].map(|count| count as u64)
    }
}
