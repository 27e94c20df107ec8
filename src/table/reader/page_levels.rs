//! Works around a fault in how Lance 14 reads the pages of a list inside a struct.
//!
//! Where one read spans a page that can hold null structs and one that cannot, Lance gives the
//! second a valid struct for each *item*, and not for each row. It then fails on the wrong length.
//! Its writer makes such pages in two ways: from batches of which only some have null structs, and
//! when it cuts a batch into full-zip pages, since it leaves out definition levels that are all 0.
//!
//! So we write no such mix, and cut our reads where the files of others have one.

use lance_encoding::buffer::LanceBuffer;
use lance_encoding::decoder::{ColumnInfo, PageEncoding};
use lance_encoding::encoder::EncodedPage;
use lance_encoding::format::metadata::full_zip_layout::Details;
use lance_encoding::format::metadata::page_layout::Layout;
use lance_encoding::format::metadata::{PageLayout, RepDefLayer};

use crate::{Error, Result};

/// One bit for each struct above the outermost list: set if it may be null. `layers` go outwards.
fn nullable_structs(layers: &[i32]) -> u64 {
    let (valid, nullable) = (
        RepDefLayer::RepdefAllValidItem as i32,
        RepDefLayer::RepdefNullableItem as i32,
    );
    let list = (layers.iter()).rposition(|layer| ![valid, nullable].contains(layer));
    let structs = list.map_or([].as_slice(), |list| &layers[list + 1..]);
    (structs.iter()).fold(0, |bits, layer| bits << 1 | u64::from(*layer == nullable))
}

fn stored_nullable_structs(page: &PageEncoding) -> u64 {
    let PageEncoding::Structural(PageLayout { layout }) = page else {
        return 0;
    };
    match layout {
        Some(Layout::MiniBlockLayout(page)) => nullable_structs(&page.layers),
        Some(Layout::ConstantLayout(page)) => nullable_structs(&page.layers),
        Some(Layout::FullZipLayout(page)) if page.bits_def > 0 => nullable_structs(&page.layers),
        _ => 0,
    }
}

/// The rows of `column` across whose start Lance must not be asked to read.
pub(super) fn read_boundaries(column: &ColumnInfo) -> impl Iterator<Item = u64> + '_ {
    let mut row = 0;
    column.page_infos.windows(2).filter_map(move |pages| {
        row += pages[0].num_rows;
        let [this, next] = [0, 1].map(|page| stored_nullable_structs(&pages[page].encoding));
        (this != next).then_some(row)
    })
}

/// Gives a full-zip page the definition levels that Lance has left out.
///
/// Each value follows a byte with its repetition level. The definition level is the lowest bit of
/// that byte, so nothing moves.
pub(crate) fn restore_definition_levels(page: &mut EncodedPage) -> Result<()> {
    let PageEncoding::Structural(PageLayout {
        layout: Some(Layout::FullZipLayout(layout)),
    }) = &mut page.description
    else {
        return Ok(());
    };
    if layout.bits_def > 0 || nullable_structs(&layout.layers) == 0 {
        return Ok(());
    }
    let unexpected = || Error::Internal("Lance made a full-zip page of an unknown form".into());
    let zipped = page.data.first_mut().ok_or_else(unexpected)?;
    let (mut bytes, mut at) = (zipped.to_vec(), 0);
    for _ in 0..layout.num_items {
        *bytes.get_mut(at).ok_or_else(unexpected)? <<= 1;
        at += 1 + match layout.details.as_ref().ok_or_else(unexpected)? {
            Details::BitsPerValue(bits) => *bits as usize / 8,
            Details::BitsPerOffset(bits) => {
                let width = *bits as usize / 8;
                let length = bytes.get(at + 1..at + 1 + width).ok_or_else(unexpected)?;
                let digits = length.iter().rev();
                width + digits.fold(0, |length, byte| length << 8 | usize::from(*byte))
            }
        };
    }
    if at != bytes.len() || layout.bits_rep >= 8 {
        return Err(unexpected());
    }
    *zipped = LanceBuffer::from(bytes);
    layout.bits_def = 1;
    Ok(())
}
