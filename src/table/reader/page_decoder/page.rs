//! The kinds of pages that are understood here.

use std::ops::Range;

use arrow::datatypes::DataType;
use bytes::Bytes;
use lance_encoding::decoder::{PageEncoding, PageInfo};
use lance_encoding::format::metadata::page_layout::Layout;
use lance_encoding::format::metadata::{
    CompressiveEncoding, ConstantLayout, MiniBlockLayout, PageLayout,
};

use super::block_page::{BlockStart, Blocks, Fetched, buffer, read};
use super::levels::{LevelCodec, Nesting, above_zero, malformed};
use super::rows::{Lists, RowStarts, StartsInPage};
use super::sink::Sink;
use crate::Result;
use crate::table::reader::io::FileIo;

pub(super) enum Page {
    Blocks(Box<Blocks>),
    /// Every item is `value`, or else null. `starts` has a last entry for the end of the page.
    Constant {
        value: Option<Bytes>,
        starts: RowStarts,
    },
}

fn layout(info: &PageInfo) -> Option<&Layout> {
    match &info.encoding {
        PageEncoding::Structural(PageLayout { layout }) => layout.as_ref(),
        _ => None,
    }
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
            _ => info.num_rows * 2 * size_of::<usize>() as u64,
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
            LevelCodec::new(encoding)?.decompress(levels[index].clone(), count)
        };
        let repetition = plain(0, &constant.rep_compression, constant.num_rep_values)?;
        let definition = plain(1, &constant.def_compression, constant.num_def_values)?;
        let nesting = Nesting::new(&constant.layers).ok_or_else(malformed)?;
        let mut starts = RowStarts::default();
        above_zero(&repetition, &mut starts.items);
        let items = match definition.len() {
            0 => repetition.len(),
            same if same == repetition.len() => nesting.skip_itemless(&definition, &mut starts),
            _ => return Err(malformed()),
        };
        if starts.items.len() as u64 != info.num_rows {
            return Err(malformed());
        }
        starts.items.push(items);
        let value = constant.inline_value.clone();
        Ok(Self::Constant { value, starts })
    }

    /// Reads the `spans` of its blocks, and along with them the dictionary if their values are
    /// wanted.
    pub(super) async fn fetch(
        &self,
        io: &FileIo,
        spans: impl FnOnce(&Blocks) -> Vec<Range<usize>>,
        for_values: bool,
    ) -> Result<Fetched> {
        match self {
            Self::Blocks(blocks) => blocks.fetch(io, spans(blocks), for_values).await,
            Self::Constant { .. } => Ok(Fetched::default()),
        }
    }

    /// Adds `rows` to `lists`, and returns the items of each range.
    pub(super) fn locate(
        &self,
        fetched: &Fetched,
        rows: &[Range<usize>],
        lists: &mut Lists,
    ) -> Result<Vec<Range<usize>>> {
        let all = match self {
            Self::Blocks(blocks) => return blocks.locate(fetched, rows, lists),
            Self::Constant { starts, .. } => StartsInPage {
                first_row: 0,
                first_item: 0,
                starts,
            },
        };
        let items_of = |rows: &Range<usize>| {
            let first = lists.begin(&all, rows.start);
            lists.extend(&all, rows);
            first..lists.end()
        };
        Ok(rows.iter().map(items_of).collect())
    }

    pub(super) fn dictionary_len(&self) -> Option<usize> {
        match self {
            Self::Blocks(blocks) => blocks.dictionary_len(),
            Self::Constant { .. } => None,
        }
    }

    /// Adds the ascending `items` to `sink`.
    pub(super) fn decode(
        &self,
        fetched: &Fetched,
        items: &[Range<usize>],
        sink: &mut Sink,
    ) -> Result<()> {
        match self {
            Self::Blocks(blocks) => blocks.decode(fetched, items, sink),
            Self::Constant { value, .. } => {
                sink.repeat(value.as_deref(), items.iter().map(Range::len).sum())
            }
        }
    }
}
