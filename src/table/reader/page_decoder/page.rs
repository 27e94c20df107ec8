//! The index of one page, and the reads that it guides.

use std::ops::Range;

use arrow::datatypes::DataType;
use bytes::Bytes;
use lance_encoding::buffer::LanceBuffer;
use lance_encoding::compression::{
    BlockDecompressor, DecompressionStrategy, DefaultDecompressionStrategy,
};
use lance_encoding::decoder::{PageEncoding, PageInfo};
use lance_encoding::format::metadata::page_layout::Layout;
use lance_encoding::format::metadata::{
    CompressiveEncoding, ConstantLayout, MiniBlockLayout, PageLayout,
};

use super::block::{ALIGNMENT, Codecs, number};
use super::levels::{Nesting, RowStart, decompress, malformed};
use super::sink::Sink;
use super::values::Scratch;
use crate::Result;
use crate::table::reader::io::FileIo;

pub(super) enum Page {
    Blocks(Box<Blocks>),
    /// Every item is `value`, or else null. `starts` has a last entry for the end of the page.
    Constant {
        value: Option<Bytes>,
        starts: Vec<RowStart>,
    },
}

pub(super) struct Blocks {
    nesting: Nesting,
    codecs: Codecs,
    /// Where each block starts, and the last one ends.
    starts: Vec<BlockStart>,
    dictionary: Option<Dictionary>,
}

#[derive(Clone, Copy)]
struct BlockStart {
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

fn layout(info: &PageInfo) -> Option<&Layout> {
    match &info.encoding {
        PageEncoding::Structural(PageLayout { layout }) => layout.as_ref(),
        _ => None,
    }
}

fn buffer(info: &PageInfo, index: usize) -> Result<Range<u64>> {
    let (offset, size) = info
        .buffer_offsets_and_sizes
        .get(index)
        .ok_or_else(malformed)?;
    Ok(*offset..offset + size)
}

async fn read(io: &FileIo, ranges: Vec<Range<u64>>) -> Result<Vec<LanceBuffer>> {
    let pieces = io.read(ranges).await?.into_iter();
    Ok(pieces
        .map(|bytes| LanceBuffer::from_bytes(bytes, ALIGNMENT as u64))
        .collect())
}

impl Page {
    /// The patterns name every field, so one that Lance adds stops the build until it is handled.
    pub(super) fn is_supported(info: &PageInfo, item_type: &DataType) -> bool {
        let width = item_type.primitive_width().filter(|width| *width <= 8);
        let buffers = info.buffer_offsets_and_sizes.len();
        match layout(info) {
            Some(Layout::MiniBlockLayout(MiniBlockLayout {
                rep_compression: Some(_),
                def_compression: _,
                value_compression: Some(_),
                dictionary,
                num_dictionary_items: _,
                layers,
                num_buffers: _,
                repetition_index_depth: 1,
                num_items: _,
                has_large_chunk: _,
            })) => {
                let is_coded_text = *item_type == DataType::Utf8 && dictionary.is_some();
                (width.is_some() || is_coded_text)
                    && buffers == 3 + usize::from(dictionary.is_some())
                    && Nesting::new(layers).is_some()
            }
            Some(Layout::ConstantLayout(ConstantLayout {
                layers,
                inline_value,
                rep_compression: _,
                def_compression: _,
                num_rep_values: _,
                num_def_values: _,
            })) => {
                let suits = |nesting: Nesting| match inline_value {
                    Some(value) => Some(value.len()) == width && !nesting.has_null_items(),
                    None => width.is_some() || *item_type == DataType::Utf8,
                };
                buffers == 2 && Nesting::new(layers).is_some_and(suits)
            }
            _ => false,
        }
    }

    /// About the size of the index in memory.
    pub(super) fn index_bytes(info: &PageInfo) -> u64 {
        let block_words = info
            .buffer_offsets_and_sizes
            .first()
            .map_or(0, |buffer| buffer.1 / 2);
        512 + match layout(info) {
            Some(Layout::MiniBlockLayout(_)) => block_words * size_of::<BlockStart>() as u64,
            _ => info.num_rows * size_of::<RowStart>() as u64,
        }
    }

    /// Reads the index of a supported page.
    pub(super) async fn load(io: &FileIo, info: &PageInfo) -> Result<Self> {
        let constant = match layout(info) {
            Some(Layout::MiniBlockLayout(layout)) => {
                return Ok(Self::Blocks(Box::new(
                    Blocks::load(io, info, layout).await?,
                )));
            }
            Some(Layout::ConstantLayout(constant)) => constant,
            _ => return Err(malformed()),
        };
        let levels = read(io, vec![buffer(info, 0)?, buffer(info, 1)?]).await?;
        let plain = |index: usize, encoding: &Option<CompressiveEncoding>, count: u64| {
            let Some(encoding) = encoding else {
                return Ok(levels[index].borrow_to_typed_slice());
            };
            let codec =
                DefaultDecompressionStrategy::default().create_block_decompressor(encoding)?;
            decompress(codec.as_ref(), levels[index].clone(), count)
        };
        let repetition = plain(0, &constant.rep_compression, constant.num_rep_values)?;
        let definition = plain(1, &constant.def_compression, constant.num_def_values)?;
        let definition = Some(&*definition).filter(|levels| !levels.is_empty());
        let nesting = Nesting::new(&constant.layers).ok_or_else(malformed)?;
        let mut starts = Vec::new();
        let item = nesting.row_starts(&repetition, definition, 0, &mut starts)?;
        if starts.len() as u64 != info.num_rows {
            return Err(malformed());
        }
        let value = constant.inline_value.clone();
        starts.push(RowStart {
            item,
            is_present: false,
        });
        Ok(Self::Constant { value, starts })
    }

    fn blocks(&self) -> Option<&Blocks> {
        match self {
            Self::Blocks(blocks) => Some(blocks),
            Self::Constant { .. } => None,
        }
    }

    /// The spans of blocks that `span` gives for `wanted`.
    fn spans<T>(
        &self,
        wanted: impl Iterator<Item = T>,
        span: impl Fn(&Blocks, T) -> [usize; 2],
    ) -> Vec<Range<usize>> {
        let mut spans = Vec::new();
        if let Some(blocks) = self.blocks() {
            for [first, last] in wanted.map(|wanted| span(blocks, wanted)) {
                extend(&mut spans, first..last + 1);
            }
        }
        spans
    }

    /// The blocks that hold `rows`, and the start of the row after each range.
    pub(super) fn blocks_of_rows(&self, rows: &[Range<usize>]) -> Vec<Range<usize>> {
        self.spans(rows.iter(), |blocks, rows| {
            [rows.start, rows.end].map(|row| blocks.of_row(row))
        })
    }

    /// The blocks that hold the starts of the same rows.
    pub(super) fn blocks_of_starts(&self, rows: &[Range<usize>]) -> Vec<Range<usize>> {
        let rows = rows.iter().flat_map(|rows| rows.start..=rows.end);
        self.spans(rows, |blocks, row| [blocks.of_row(row); 2])
    }

    pub(super) fn blocks_of_items(&self, items: &[Range<usize>]) -> Vec<Range<usize>> {
        self.spans(items.iter(), |blocks, items| {
            [items.start, items.end - 1].map(|item| blocks.of_item(item))
        })
    }

    /// Reads `spans` of blocks, and along with them the dictionary if their values are wanted.
    pub(super) async fn fetch(
        &self,
        io: &FileIo,
        spans: Vec<Range<usize>>,
        for_values: bool,
    ) -> Result<Fetched> {
        let Some(Blocks {
            starts, dictionary, ..
        }) = self.blocks()
        else {
            return Ok(Fetched::default());
        };
        let dictionary = dictionary.as_ref().filter(|_| for_values);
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

    /// Passes on the items of each of `rows`, and whether the variable is present there.
    pub(super) fn locate(
        &self,
        fetched: &Fetched,
        rows: &[Range<usize>],
        mut each: impl FnMut(Range<usize>, bool),
    ) -> Result<()> {
        let (mut first_known, mut known) = (0, Vec::new());
        let mut start_of = |row: usize| -> Result<RowStart> {
            let blocks = match self {
                Self::Blocks(blocks) => blocks,
                Self::Constant { starts, .. } => return Ok(starts[row]),
            };
            if row >= first_known + known.len() {
                first_known = blocks.row_starts(fetched, row, &mut known)?;
            }
            Ok(known[row - first_known])
        };
        for rows in rows {
            let mut start = start_of(rows.start)?;
            for row in rows.clone() {
                let next = start_of(row + 1)?;
                each(start.item..next.item, start.is_present);
                start = next;
            }
        }
        Ok(())
    }

    pub(super) fn dictionary_len(&self) -> Option<usize> {
        Some(self.blocks()?.dictionary.as_ref()?.len)
    }

    /// Adds the ascending `items` to `sink`.
    pub(super) fn decode(
        &self,
        fetched: &Fetched,
        items: &[Range<usize>],
        sink: &mut Sink,
    ) -> Result<()> {
        let blocks = match self {
            Self::Blocks(blocks) => blocks,
            Self::Constant { value, .. } => {
                return sink.repeat(value.as_deref(), items.iter().map(Range::len).sum());
            }
        };
        let dictionary = (blocks.dictionary.as_ref()).map(|it| {
            it.codec
                .decompress(fetched.dictionary.clone(), it.len as u64)
        });
        sink.start_page(dictionary.transpose()?)?;
        let mut scratch = Scratch::default();
        let mut items = items.iter().cloned().peekable();
        let mut index = 0;
        while let Some(next) = items.peek() {
            if next.start >= blocks.starts[index + 1].item {
                let in_next = blocks
                    .starts
                    .get(index + 2)
                    .is_some_and(|end| next.start < end.item);
                index = if in_next {
                    index + 1
                } else {
                    blocks.of_item(next.start)
                };
            }
            let held = blocks.starts[index].item..blocks.starts[index + 1].item;
            if !held.contains(&next.start) {
                return Err(malformed());
            }
            let block = blocks.bytes(fetched, index)?;
            let values = blocks.codecs.values(block, held.len(), &mut scratch)?;
            let definition = blocks
                .nesting
                .has_null_items()
                .then(|| blocks.codecs.definition(block));
            let valid = definition.transpose()?.flatten();
            let valid = valid.map(|definition| blocks.nesting.valid_items(&definition, held.len()));
            while let Some(next) = items.peek_mut().filter(|next| next.start < held.end) {
                let end = next.end.min(held.end);
                sink.append(
                    &values,
                    valid.as_ref(),
                    next.start - held.start..end - held.start,
                )?;
                next.start = end;
                items.next_if(Range::is_empty);
            }
        }
        Ok(())
    }
}

impl Blocks {
    async fn load(io: &FileIo, info: &PageInfo, layout: &MiniBlockLayout) -> Result<Self> {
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

    /// The block in which `row` starts; the last one for the end of the page.
    fn of_row(&self, row: usize) -> usize {
        self.starts[..self.starts.len() - 1].partition_point(|start| start.row <= row) - 1
    }

    fn of_item(&self, item: usize) -> usize {
        self.starts[..self.starts.len() - 1].partition_point(|start| start.item <= item) - 1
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

    /// Sets `starts` to those of the rows in the block of `row`, and returns the first such row.
    fn row_starts(
        &self,
        fetched: &Fetched,
        row: usize,
        starts: &mut Vec<RowStart>,
    ) -> Result<usize> {
        let index = self.of_row(row);
        let (start, end) = (self.starts[index], self.starts[index + 1]);
        starts.clear();
        if row >= end.row {
            starts.push(RowStart {
                item: end.item,
                is_present: false,
            });
            return Ok(row);
        }
        let block = self.bytes(fetched, index)?;
        let (repetition, definition) = (
            self.codecs.repetition(block)?,
            self.codecs.definition(block)?,
        );
        let after =
            self.nesting
                .row_starts(&repetition, definition.as_deref(), start.item, starts)?;
        let agrees = after == end.item && start.row + starts.len() == end.row;
        agrees.then_some(start.row).ok_or_else(malformed)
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
