//! Encodes the values of one long row a stretch at a time.
//!
//! A row cannot span pages, and Lance holds two copies of a page's values, and their levels, while
//! it encodes them. But a mini-block page is a run of blocks that do not depend on each other. So
//! each stretch is encoded with a margin on both sides, where Lance starts and ends the row, and
//! the blocks between the margins are joined.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, StructArray};
use arrow::buffer::OffsetBuffer;
use lance_core::datatypes::{Field as LanceField, Schema as LanceSchema};
use lance_encoding::decoder::PageEncoding;
use lance_encoding::encoder::{BatchEncoder, EncodedPage, EncodingOptions, OutOfLineBuffers};
use lance_encoding::format::metadata::page_layout::Layout;
use lance_encoding::format::metadata::{MiniBlockLayout, PageLayout};
use lance_encoding::repdef::RepDefBuilder;
use lance_file::versions::v2_2;

use crate::Result;
use crate::nd::VALUES;

const STRETCH: usize = 1 << 22;
/// No block has more values.
const MARGIN: usize = 1 << 15;

/// The page of the values in `column`, and the column with just one value, to encode the rest.
///
/// `None` unless it is one long row of fixed-width values, all parts of which Lance encodes alike.
pub(super) async fn encode_values(
    field: &LanceField,
    column: &ArrayRef,
) -> Result<Option<(EncodedPage, ArrayRef)>> {
    let Some((variable, count)) = long_row(column) else {
        return Ok(None);
    };
    let (mut buffers, mut shared) = (<[Vec<u8>; 3]>::default(), None);
    let stretches = count / STRETCH;
    for number in 0..stretches {
        let start = number * STRETCH;
        let end = if number + 1 == stretches {
            count
        } else {
            start + STRETCH
        };
        let from = start.saturating_sub(MARGIN);
        let page = first_page(field, with_values(variable, from..count.min(end + MARGIN))?).await?;
        let Some((page, layout)) = page.and_then(|page| {
            let layout = layout(&page, count)?;
            Some((page, layout))
        }) else {
            return Ok(None);
        };
        let wanted = start - from..if end == count { usize::MAX } else { end - from };
        if *shared.get_or_insert_with(|| layout.clone()) != layout
            || add_blocks(&mut buffers, &page, wanted).is_none()
        {
            return Ok(None);
        }
    }
    let page = EncodedPage {
        data: buffers.map(Into::into).into(),
        description: PageEncoding::Structural(PageLayout {
            layout: shared.map(Layout::MiniBlockLayout),
        }),
        num_rows: 1,
        row_number: 0,
        column_idx: 0,
    };
    Ok(Some((page, with_values(variable, 0..1)?)))
}

fn long_row(column: &ArrayRef) -> Option<(&StructArray, usize)> {
    let variable = column.as_struct_opt()?;
    if variable.len() != 1 || variable.is_null(0) || variable.fields().first()?.name() != VALUES {
        return None;
    }
    let values = variable.column(0).as_list_opt::<i32>()?.value(0);
    (values.data_type().is_primitive() && values.len() >= 2 * STRETCH)
        .then_some((variable, values.len()))
}

fn with_values(variable: &StructArray, part: Range<usize>) -> Result<ArrayRef> {
    let (fields, mut children, nulls) = variable.clone().into_parts();
    let list = children[0].as_list::<i32>();
    let values = list.value(0).slice(part.start, part.len());
    let (item, _, _, list_nulls) = list.clone().into_parts();
    let offsets = OffsetBuffer::from_lengths([part.len()]);
    children[0] = Arc::new(ListArray::try_new(item, offsets, values, list_nulls)?);
    Ok(Arc::new(StructArray::try_new(fields, children, nulls)?))
}

/// The page of the first leaf of one row.
async fn first_page(field: &LanceField, row: ArrayRef) -> Result<Option<EncodedPage>> {
    let schema = LanceSchema {
        fields: vec![field.clone()],
        metadata: Default::default(),
    };
    let strategy = v2_2::encoding_strategy(Default::default());
    let mut batch = BatchEncoder::try_new(&schema, strategy.as_ref(), &EncodingOptions::default())?;
    let (encoder, outside) = (
        &mut batch.field_encoders[0],
        &mut OutOfLineBuffers::new(0, 1),
    );
    let mut tasks = encoder.maybe_encode(row, outside, RepDefBuilder::default(), 0, 1)?;
    tasks.extend(encoder.flush(outside)?);
    let pages = futures::future::try_join_all(tasks).await?;
    Ok(pages.into_iter().find(|page| page.column_idx == 0))
}

/// The layout of `page` if it had `count` values, unless its blocks need more than each other.
fn layout(page: &EncodedPage, count: usize) -> Option<MiniBlockLayout> {
    let PageEncoding::Structural(PageLayout {
        layout: Some(Layout::MiniBlockLayout(layout)),
    }) = &page.description
    else {
        return None;
    };
    let is_plain = layout.dictionary.is_none() && layout.repetition_index_depth == 1;
    (is_plain && layout.has_large_chunk).then(|| MiniBlockLayout {
        num_items: count as u64,
        ..layout.clone()
    })
}

/// Adds the blocks with the `wanted` values to the three buffers of a page: a word for each block,
/// the blocks, and two counts for each. `None` if no block starts at either end.
fn add_blocks(to: &mut [Vec<u8>; 3], page: &EncodedPage, wanted: Range<usize>) -> Option<()> {
    let [words, blocks, counts] = page.data.as_slice() else {
        return None;
    };
    let (mut value, mut byte, mut ends) = (0, 0, 0);
    for (word, counts) in words.as_chunks().0.iter().zip(counts.chunks(16)) {
        // The size in units of eight bytes, less one, and the log of the values.
        let number = u32::from_le_bytes(*word) as usize;
        let size = ((number >> 4) + 1) * 8;
        ends += usize::from(value == wanted.start || value == wanted.end);
        if wanted.contains(&value) {
            to[0].extend(word);
            to[1].extend(blocks.get(byte..byte + size)?);
            to[2].extend(counts);
        }
        (value, byte) = (value + (1 << (number & 0xF)), byte + size);
    }
    (ends == 1 + usize::from(wanted.end != usize::MAX)).then_some(())
}
