//! Cuts consecutive rows of a leaf into pages, and decides the layout and dictionary of each.

use arrow::array::{Array, ArrayRef};
use arrow::compute::concat;
use lance_encoding::buffer::LanceBuffer;
use lance_encoding::compression::BlockCompressor;
use lance_encoding::data::DataBlock;
use lance_encoding::encoder::EncodedPage;
use lance_encoding::encodings::physical::binary::VariableEncoder;
use lance_encoding::encodings::physical::value::ValueEncoder;
use lance_encoding::format::EncodingUtils;

use super::choice::{Choices, Trial};
use super::dictionary::{Dictionary, Numbered};
use super::items::{Items, blanked};
use super::layout::{Entries, Page};
use super::nesting::{Block, Nesting};
use crate::Result;

/// Up to so many levels take less room as they are, in a constant page, than mini-blocks do.
const FEW_LEVELS: usize = 64;

/// What a page with a dictionary of numbers counts for, since its items must be looked up.
const DICTIONARY_WEIGHT: f64 = 1.1;

/// About the description of a dictionary, and the padding after it.
const DICTIONARY_OVERHEAD: f64 = 48.0;

/// A dictionary is decompressed for each read, so that must save this share of the page.
const DICTIONARY_SAVING: f64 = 0.05;

pub(super) struct Span {
    nesting: Nesting,
    items: ArrayRef,
}

/// The first rows of some, with a dictionary.
struct Coded<'a> {
    whole: Block,
    entries: Entries,
    codes: Items,
    trial: Trial<'a>,
}

impl Span {
    /// `pieces` are of a column with one leaf.
    pub fn new(pieces: Vec<ArrayRef>, nullable_structs: &[bool]) -> Result<Self> {
        let column = concat(&pieces.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
        drop(pieces);
        let (nesting, items) = Nesting::of(&column, nullable_structs)?;
        let items = blanked(items, nesting.item_nulls())?;
        Ok(Self { nesting, items })
    }

    pub fn pages(self, choices: &Choices) -> Result<Vec<EncodedPage>> {
        let (mut pages, mut row) = (Vec::new(), 0);
        while row < self.nesting.rows() {
            let page = self.first_page(self.nesting.page_from(row), choices)?;
            row += page.num_rows as usize;
            pages.push(page);
        }
        Ok(pages)
    }

    /// A page of the rows in `whole`, or of those that fill a dictionary. So files that are each
    /// packed with their own scale get a dictionary each.
    fn first_page(&self, whole: Block, choices: &Choices) -> Result<EncodedPage> {
        let nesting = &self.nesting;
        let array = self.items.slice(whole.items.start, whole.items.len());
        let has_few_levels = (!nesting.is_list() && nesting.greatest_definition() == 0)
            || nesting.levels(&whole) <= FEW_LEVELS;
        let page = |whole| Page {
            nesting,
            whole,
            compressor: choices.strongest(),
        };
        if array.is_empty() {
            return page(whole).itemless();
        }
        let items = Items::of(&array)?;
        if has_few_levels && nesting.item_nulls().is_none() && items.are_equal() {
            return page(whole).constant(&array);
        }
        let coded = match self.coded(&whole, &array, &items, choices)? {
            // Queries compare and group text by its codes, which is worth more than a few bytes.
            Some(coded) if items.width().is_none() => coded,
            coded => {
                let direct = choices.best(&items, whole.rows.len())?;
                let is_cheaper = |coded: &Coded| {
                    let entries = coded.entries.bytes.len() as f64 + DICTIONARY_OVERHEAD;
                    let share = coded.codes.len() as f64 / items.len() as f64;
                    DICTIONARY_WEIGHT * (coded.trial.cost + entries) < share * direct.cost
                };
                match coded.filter(is_cheaper) {
                    Some(coded) => coded,
                    None => return page(whole).blocks(&items, direct, None),
                }
            }
        };
        page(coded.whole).blocks(&coded.codes, coded.trial, Some(coded.entries))
    }

    fn coded<'a>(
        &self,
        whole: &Block,
        array: &dyn Array,
        items: &Items,
        choices: &'a Choices,
    ) -> Result<Option<Coded<'a>>> {
        if !choices.allow_dictionary(items) {
            return Ok(None);
        }
        let numbered = Numbered::start_of(items);
        let whole = self.nesting.rows_within(whole, numbered.len());
        let Some(Dictionary { entries, codes }) = numbered.dictionary(array, whole.items.len())?
        else {
            return Ok(None);
        };
        let trial = choices.best(&codes, whole.rows.len())?;
        let encoder: &dyn BlockCompressor = match items.width() {
            Some(_) => &ValueEncoder::default(),
            None => &VariableEncoder::default(),
        };
        let len = entries.len();
        let (bytes, description) = encoder.compress(DataBlock::from_array(entries))?;
        let mut entries = Entries {
            bytes: bytes.unwrap_or_else(LanceBuffer::empty),
            description,
            len,
        };
        if let Some(compressor) = choices.strongest() {
            let (mut compressed, plain) = (Vec::new(), entries.bytes.len() as f64);
            compressor.compress(&entries.bytes, &mut compressed)?;
            if plain - compressed.len() as f64 > DICTIONARY_SAVING * (plain + trial.bytes) {
                entries.bytes = compressed.into();
                entries.description =
                    EncodingUtils::wrapped(compressor.config(), entries.description)?;
            }
        }
        Ok(Some(Coded {
            whole,
            entries,
            codes,
            trial,
        }))
    }
}
