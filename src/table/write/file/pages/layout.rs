//! Puts levels and items together, in Lance's three layouts for small values.

use std::slice;

use arrow::array::ArrayRef;
use lance_arrow::scalar::{encode_scalar_value_buffer, extract_scalar_value, try_inline_value};
use lance_encoding::buffer::LanceBuffer;
use lance_encoding::decoder::PageEncoding;
use lance_encoding::encoder::EncodedPage;
use lance_encoding::encodings::physical::block::BufferCompressor;
use lance_encoding::format::EncodingUtils;
use lance_encoding::format::metadata::page_layout::Layout;
use lance_encoding::format::metadata::{CompressiveEncoding, PageLayout};

use super::choice::Trial;
use super::items::Items;
use super::levels::Levels;
use super::nesting::{Block, Nesting};
use crate::Result;

/// Each part of a block starts at a multiple of this.
const ALIGNMENT: usize = 8;

/// Levels are not worth more work if the items take this many times their size.
const NEGLIGIBLE_LEVELS: usize = 16;

/// A dictionary as it is stored.
pub(super) struct Entries {
    pub bytes: LanceBuffer,
    pub description: CompressiveEncoding,
    pub len: usize,
}

/// Some rows that become one page.
pub(super) struct Page<'a> {
    pub nesting: &'a Nesting,
    pub whole: Block,
    /// For its levels.
    pub compressor: Option<&'a dyn BufferCompressor>,
}

impl Page<'_> {
    /// For rows without items.
    pub fn itemless(&self) -> Result<EncodedPage> {
        let count = self.whole.rows.len() as u64;
        let [repetition, definition] = self.levels(slice::from_ref(&self.whole), 0)?;
        let layout = EncodingUtils::compressed_all_null_constant_layout(
            &self.nesting.layers,
            description(&repetition),
            description(&definition),
            count,
            count,
        );
        let levels = [repetition, definition].into_iter().flatten();
        Ok(self.finish(levels.flat_map(|levels| levels.blocks).collect(), layout))
    }

    /// For `items` that are all the same. This layout does not compress its levels.
    pub fn constant(&self, items: &ArrayRef) -> Result<EncodedPage> {
        let (nesting, value) = (self.nesting, extract_scalar_value(items, 0)?);
        let (inline, mut buffers) = (try_inline_value(&value), Vec::new());
        if inline.is_none() {
            buffers.push(encode_scalar_value_buffer(&value)?.into());
        }
        let levels = [
            (nesting.is_list()).then(|| nesting.repetition(&self.whole)),
            (nesting.greatest_definition() > 0).then(|| nesting.definition(&self.whole)),
        ];
        if levels.iter().any(Option::is_some) {
            buffers.extend(levels.map(|it| LanceBuffer::reinterpret_vec(it.unwrap_or_default())));
        }
        Ok(self.finish(
            buffers,
            EncodingUtils::constant_layout(&nesting.layers, inline),
        ))
    }

    /// Mini-blocks of `items`, which are codes if there are `entries`.
    ///
    /// The buffers are a word for each block, the blocks, the entries, and the index of the rows.
    pub fn blocks(
        &self,
        items: &Items,
        trial: Trial,
        entries: Option<Entries>,
    ) -> Result<EncodedPage> {
        let (nesting, codec, first) = (self.nesting, trial.codec, self.whole.items.start);
        let size = codec.block_items;
        let blocks: Vec<_> = nesting.blocks(&self.whole, size).collect();
        let levels = self.levels(&blocks, trial.bytes as usize / NEGLIGIBLE_LEVELS)?;
        let has_levels = levels.iter().any(Option::is_some);
        let pad = |bytes: &mut Vec<u8>| bytes.resize(bytes.len().next_multiple_of(ALIGNMENT), 0);
        let (mut words, mut bytes) = (Vec::new(), Vec::with_capacity((1.1 * trial.bytes) as usize));
        for (number, block) in blocks.iter().enumerate() {
            // The header: the number of levels, the size of each kind, and that of the items.
            let start = bytes.len();
            let count = if has_levels { nesting.levels(block) } else { 0 };
            bytes.extend((count as u16).to_le_bytes());
            let own_levels = || levels.iter().flatten().map(|levels| &levels.blocks[number]);
            own_levels().for_each(|levels| bytes.extend((levels.len() as u16).to_le_bytes()));
            let size_at = bytes.len();
            bytes.extend([0; 4]);
            pad(&mut bytes);
            for levels in own_levels() {
                bytes.extend_from_slice(levels);
                pad(&mut bytes);
            }
            let items_at = bytes.len();
            codec.encode(
                items,
                block.items.start - first..block.items.end - first,
                &mut bytes,
            )?;
            let items_size = (bytes.len() - items_at) as u32;
            bytes[size_at..size_at + 4].copy_from_slice(&items_size.to_le_bytes());
            pad(&mut bytes);
            // The size in units of eight bytes, less one, and the log of the items: 0 for the last.
            let log = if number + 1 < blocks.len() {
                size.ilog2()
            } else {
                0
            };
            words.push((((bytes.len() - start) / ALIGNMENT - 1) as u32) << 4 | log);
        }
        let layout = EncodingUtils::miniblock_layout(
            description(&levels[0]),
            description(&levels[1]),
            codec.description(items)?,
            nesting.is_list().into(),
            1,
            (entries.as_ref()).map(|entries| (entries.description.clone(), entries.len as u64)),
            &nesting.layers,
            items.len() as u64,
            true,
        );
        let mut buffers = vec![LanceBuffer::reinterpret_vec(words), bytes.into()];
        buffers.extend(entries.map(|entries| entries.bytes));
        if nesting.is_list() {
            let index = blocks.iter().flat_map(|block| nesting.index_entry(block));
            buffers.push(LanceBuffer::reinterpret_vec(index.collect()));
        }
        Ok(self.finish(buffers, layout))
    }

    /// Repetition and definition, where the page has them.
    fn levels(&self, blocks: &[Block], negligible: usize) -> Result<[Option<Levels>; 2]> {
        let encode = |levels: fn(&Nesting, &Block) -> Vec<u16>, greatest: u16| {
            let levels = |block: &Block| levels(self.nesting, block);
            (greatest > 0)
                .then(|| Levels::new(blocks, levels, greatest, self.compressor, negligible))
                .transpose()
        };
        Ok([
            encode(Nesting::repetition, self.nesting.is_list().into())?,
            encode(Nesting::definition, self.nesting.greatest_definition())?,
        ])
    }

    /// Its place in the file is filled in later.
    fn finish(&self, data: Vec<LanceBuffer>, layout: PageLayout) -> EncodedPage {
        EncodedPage {
            data,
            description: PageEncoding::Structural(layout),
            num_rows: self.whole.rows.len() as u64,
            row_number: 0,
            column_idx: 0,
        }
    }
}

pub(super) fn has_dictionary(page: &EncodedPage) -> bool {
    let PageEncoding::Structural(PageLayout { layout }) = &page.description else {
        return false;
    };
    matches!(layout, Some(Layout::MiniBlockLayout(blocks)) if blocks.dictionary.is_some())
}

fn description(levels: &Option<Levels>) -> Option<CompressiveEncoding> {
    levels.as_ref().map(|levels| levels.description.clone())
}
