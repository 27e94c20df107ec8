//! A page of mini-blocks: where each lies, and the reads that this guides.

use std::ops::Range;

use arrow::buffer::BooleanBuffer;
use lance_encoding::buffer::LanceBuffer;
use lance_encoding::compression::{
    BlockDecompressor, DecompressionStrategy, DefaultDecompressionStrategy,
};
use lance_encoding::decoder::PageInfo;
use lance_encoding::format::metadata::MiniBlockLayout;

use super::block::{ALIGNMENT, Codecs, number};
use super::levels::{Encoded, Nesting, malformed};
use super::rows::{Lists, RowStarts, StartsInPage};
use super::sink::Sink;
use super::values::Scratch;
use crate::Result;
use crate::table::reader::io::FileIo;

pub(super) struct Blocks {
    nesting: Nesting,
    codecs: Codecs,
    /// Where each block starts, and the last one ends.
    starts: Vec<BlockStart>,
    dictionary: Option<Dictionary>,
}

#[derive(Clone, Copy)]
pub(super) struct BlockStart {
    byte: u64,
    item: usize,
    /// The number of rows that start before the block.
    row: usize,
}

struct Dictionary {
    bytes: Range<u64>,
    len: usize,
    codec: Box<dyn BlockDecompressor>,
}

#[derive(Default)]
pub(super) struct Fetched {
    /// Spans of blocks and their bytes, in ascending order.
    spans: Vec<(Range<usize>, LanceBuffer)>,
    dictionary: Option<LanceBuffer>,
}

pub(super) fn buffer(info: &PageInfo, index: usize) -> Result<Range<u64>> {
    let (offset, size) = info
        .buffer_offsets_and_sizes
        .get(index)
        .ok_or_else(malformed)?;
    Ok(*offset..offset + size)
}

pub(super) async fn read(io: &FileIo, ranges: Vec<Range<u64>>) -> Result<Vec<LanceBuffer>> {
    let pieces = io.read(ranges).await?.into_iter();
    Ok(pieces
        .map(|bytes| LanceBuffer::from_bytes(bytes, ALIGNMENT as u64))
        .collect())
}

impl Blocks {
    pub(super) async fn load(
        io: &FileIo,
        info: &PageInfo,
        layout: &MiniBlockLayout,
    ) -> Result<Self> {
        let last = info.buffer_offsets_and_sizes.len().saturating_sub(1);
        let index = read(io, vec![buffer(info, 0)?, buffer(info, last)?]).await?;
        let (words, rows) = (&index[0], &index[1]);
        let width = if layout.has_large_chunk { 4 } else { 2 };
        let count = words.len() / width;

        let mut start = BlockStart {
            byte: buffer(info, 1)?.start,
            item: 0,
            row: 0,
        };
        let (mut starts, mut ended) = (Vec::with_capacity(count + 1), 0);
        for block in 0..count {
            starts.push(start);
            // A word holds the size in units of eight bytes, less one, and the log of the items.
            let word = number(words, block * width, width)?;
            start.byte += (((word >> 4) + 1) * ALIGNMENT) as u64;
            start.item += 1 << (word & 0xF);
            // The rows that end in the block, and the items of one that goes on.
            ended += number(rows, 16 * block, 8)?;
            start.row = ended + usize::from(number(rows, 16 * block + 8, 8)? > 0);
        }
        start.item = layout.num_items as usize;
        starts.push(start);
        let ascend = starts.is_sorted_by(|a, b| a.item <= b.item && a.row <= b.row);
        if count == 0 || !ascend || start.row as u64 != info.num_rows {
            return Err(malformed());
        }
        let dictionary = layout.dictionary.as_ref().map(|encoding| -> Result<_> {
            Ok(Dictionary {
                bytes: buffer(info, 2)?,
                len: layout.num_dictionary_items as usize,
                codec: DefaultDecompressionStrategy::default()
                    .create_block_decompressor(encoding)?,
            })
        });
        Ok(Self {
            nesting: Nesting::new(&layout.layers).ok_or_else(malformed)?,
            codecs: Codecs::new(layout)?,
            dictionary: dictionary.transpose()?,
            starts,
        })
    }

    pub(super) fn dictionary_len(&self) -> Option<usize> {
        Some(self.dictionary.as_ref()?.len)
    }

    /// The last block whose start passes `test`. Reads ascend, so it is sought from `near` on.
    fn last_where(&self, near: usize, test: impl Fn(&BlockStart) -> bool) -> usize {
        let near = if test(&self.starts[near]) { near } else { 0 };
        let blocks = &self.starts[near..self.starts.len() - 1];
        let mut reach = 1;
        while blocks.get(reach).is_some_and(&test) {
            reach *= 2;
        }
        let between = &blocks[reach / 2 + 1..reach.min(blocks.len())];
        near + reach / 2 + between.partition_point(test)
    }

    /// The block in which `row` starts; the last one for the end of the page.
    fn of_row(&self, near: usize, row: usize) -> usize {
        self.last_where(near, |start| start.row <= row)
    }

    fn of_item(&self, near: usize, item: usize) -> usize {
        self.last_where(near, |start| start.item <= item)
    }

    /// The spans of blocks from the first to the last of each pair of `bounds`.
    fn spans(
        &self,
        bounds: impl Iterator<Item = [usize; 2]>,
        block_of: impl Fn(&Self, usize, usize) -> usize,
    ) -> Vec<Range<usize>> {
        let (mut spans, mut last) = (Vec::new(), 0);
        for [from, to] in bounds {
            let first = block_of(self, last, from);
            last = block_of(self, first, to);
            extend(&mut spans, first..last + 1);
        }
        spans
    }

    /// The blocks that hold `rows`, and the start of the row after each range.
    pub(super) fn of_rows(&self, rows: &[Range<usize>]) -> Vec<Range<usize>> {
        self.spans(rows.iter().map(|rows| [rows.start, rows.end]), Self::of_row)
    }

    /// The blocks that hold the starts of the same rows.
    pub(super) fn of_starts(&self, rows: &[Range<usize>]) -> Vec<Range<usize>> {
        let rows = rows.iter().flat_map(|rows| rows.start..=rows.end);
        self.spans(rows.map(|row| [row; 2]), Self::of_row)
    }

    pub(super) fn of_items(&self, items: &[Range<usize>]) -> Vec<Range<usize>> {
        let bounds = items.iter().map(|items| [items.start, items.end - 1]);
        self.spans(bounds, Self::of_item)
    }

    /// Reads `spans` of blocks, and along with them the dictionary if their values are wanted.
    pub(super) async fn fetch(
        &self,
        io: &FileIo,
        spans: Vec<Range<usize>>,
        for_values: bool,
    ) -> Result<Fetched> {
        let starts = &self.starts;
        let dictionary = self.dictionary.as_ref().filter(|_| for_values);
        let ranges = (spans
            .iter()
            .map(|span| starts[span.start].byte..starts[span.end].byte))
        .chain(dictionary.map(|dictionary| dictionary.bytes.clone()));
        let mut bytes = read(io, ranges.collect()).await?;
        Ok(Fetched {
            dictionary: dictionary.and_then(|_| bytes.pop()),
            spans: spans.into_iter().zip(bytes).collect(),
        })
    }

    fn bytes<'a>(&self, fetched: &'a Fetched, index: usize) -> Result<&'a [u8]> {
        let spans = &fetched.spans;
        let span = spans.get(spans.partition_point(|(span, _)| span.end <= index));
        let (span, bytes) = span
            .filter(|(span, _)| span.start <= index)
            .ok_or_else(malformed)?;
        let [first, start, end] =
            [span.start, index, index + 1].map(|block| self.starts[block].byte);
        Ok(&bytes[(start - first) as usize..(end - first) as usize])
    }

    /// Adds `rows` to `lists`, and returns the items of each range.
    pub(super) fn locate(
        &self,
        fetched: &Fetched,
        rows: &[Range<usize>],
        lists: &mut Lists,
    ) -> Result<Vec<Range<usize>>> {
        let mut finder = RowFinder {
            blocks: self,
            fetched,
            block: 0,
            rows: 0..0,
            starts: RowStarts::default(),
            source: None,
        };
        let items_of = |rows: &Range<usize>| {
            let first = lists.begin(&finder.around(rows.start)?, rows.start);
            let mut next = rows.start;
            while next <= rows.end {
                next = lists.extend(&finder.around(next)?, rows);
            }
            Ok(first..lists.end())
        };
        rows.iter().map(items_of).collect()
    }

    /// Adds the ascending `items` to `sink`.
    pub(super) fn decode(
        &self,
        fetched: &Fetched,
        items: &[Range<usize>],
        sink: &mut Sink,
    ) -> Result<()> {
        let dictionary = (self.dictionary.as_ref()).map(|it| {
            it.codec
                .decompress(fetched.dictionary.clone(), it.len as u64)
        });
        sink.start_page(dictionary.transpose()?)?;
        let (mut scratch, mut validity) = (Scratch::default(), None);
        let mut items = items.iter().cloned().peekable();
        let mut index = 0;
        while let Some(next) = items.peek() {
            index = self.of_item(index, next.start);
            let held = self.starts[index].item..self.starts[index + 1].item;
            if !held.contains(&next.start) {
                return Err(malformed());
            }
            let block = self.bytes(fetched, index)?;
            let values = self.codecs.values(block, held.len(), &mut scratch)?;
            let valid = self.valid_items(block, held.len(), &mut validity)?;
            while let Some(next) = items.peek_mut().filter(|next| next.start < held.end) {
                let end = next.end.min(held.end);
                sink.append(&values, valid, next.start - held.start..end - held.start)?;
                next.start = end;
                items.next_if(Range::is_empty);
            }
        }
        Ok(())
    }

    /// Which of the `items` items of `block` are not null. `last` has the answer for the block
    /// before, which often has the same levels.
    fn valid_items<'a, 'b>(
        &self,
        block: &'a [u8],
        items: usize,
        last: &'b mut Option<(Encoded<'a>, BooleanBuffer)>,
    ) -> Result<Option<&'b BooleanBuffer>> {
        if self.nesting.has_null_items()
            && let Some((codec, encoded)) = self.codecs.definition_in(block)?
            && !matches!(last, Some((known, valid)) if *known == encoded && valid.len() == items)
        {
            let valid = self.nesting.valid_items(&codec.levels(encoded)?, items);
            if valid.len() != items {
                return Err(malformed());
            }
            *last = Some((encoded, valid));
        }
        Ok(last.as_ref().map(|(_, valid)| valid))
    }
}

/// Finds the starts of ascending rows, a block at a time.
struct RowFinder<'a> {
    blocks: &'a Blocks,
    fetched: &'a Fetched,
    /// The block that `starts` are of, and their rows. The end of the page counts as one more of
    /// each.
    block: usize,
    rows: Range<usize>,
    starts: RowStarts,
    /// The repetition levels and the number of items that gave `starts`, if nothing else did. The
    /// blocks of shapes, and of variables with one item in each row, are nearly all alike.
    source: Option<(Encoded<'a>, usize)>,
}

impl RowFinder<'_> {
    /// The rows that start in the same block as `row`.
    fn around(&mut self, row: usize) -> Result<StartsInPage<'_>> {
        let blocks = &self.blocks.starts;
        let end = blocks.len() - 1;
        if row == blocks[end].row {
            (self.block, self.rows, self.source) = (end, row..row + 1, None);
            self.starts.items = vec![0];
            self.starts.absent.clear();
        } else if !self.rows.contains(&row) {
            self.block = self.blocks.of_row(self.block.min(end - 1), row);
            let (start, end) = (blocks[self.block], blocks[self.block + 1]);
            self.rows = start.row..end.row;
            self.decode(end.item - start.item)?;
            if self.starts.items.len() != self.rows.len() || !self.rows.contains(&row) {
                return Err(malformed());
            }
        }
        Ok(StartsInPage {
            first_row: self.rows.start,
            first_item: blocks[self.block].item,
            starts: &self.starts,
        })
    }

    /// Sets `starts` from the levels of the block, which must describe `items` items.
    fn decode(&mut self, items: usize) -> Result<()> {
        let (blocks, starts) = (self.blocks, &mut self.starts);
        let block = blocks.bytes(self.fetched, self.block)?;
        let repetition = blocks.codecs.repetition_in(block)?;
        if self.source == Some((repetition, items)) {
            return Ok(());
        }
        starts.items.clear();
        starts.absent.clear();
        let levels = (blocks.codecs.repetition).above_zero(repetition, &mut starts.items)?;
        // Only an empty or absent row has a level that is no item.
        self.source = (levels == items).then_some((repetition, items));
        if self.source.is_some() {
            return Ok(());
        }
        let (codec, encoded) = blocks.codecs.definition_in(block)?.ok_or_else(malformed)?;
        let definition = codec.levels(encoded)?;
        let agrees = definition.len() == levels
            && blocks.nesting.skip_itemless(&definition, starts) == items;
        agrees.then_some(()).ok_or_else(malformed)
    }
}

/// Adds `next` to ascending `ranges`, as part of the last one if they touch or overlap.
pub(super) fn extend(ranges: &mut Vec<Range<usize>>, next: Range<usize>) {
    match ranges.last_mut() {
        _ if next.is_empty() => {}
        Some(last) if next.start <= last.end => last.end = last.end.max(next.end),
        _ => ranges.push(next),
    }
}
