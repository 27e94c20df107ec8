//! Leaves a leaf to Lance's writer: for lists of lists, and for options that only it has.

use arrow::array::{Array, ArrayRef};
use arrow::compute::concat;
use futures::future::try_join_all;
use lance_core::datatypes::{Field as LanceField, Schema as LanceSchema};
use lance_encoding::encoder::{BatchEncoder, EncodedPage, EncodingOptions, OutOfLineBuffers};
use lance_encoding::repdef::RepDefBuilder;
use lance_file::versions::v2_2;

use crate::Result;
use crate::table::reader::restore_definition_levels;

/// The pages of `column`, which has one leaf.
pub(super) async fn pages(
    column: LanceField,
    mut pieces: Vec<ArrayRef>,
    has_null_structs: bool,
) -> Result<Vec<EncodedPage>> {
    // From several pieces, Lance could make the mix of pages that `page_levels.rs` describes.
    if has_null_structs {
        pieces = vec![concat(
            &pieces.iter().map(AsRef::as_ref).collect::<Vec<_>>(),
        )?];
    }
    let schema = LanceSchema {
        fields: vec![column],
        metadata: Default::default(),
    };
    let strategy = v2_2::encoding_strategy(Default::default());
    let batch = BatchEncoder::try_new(&schema, strategy.as_ref(), &EncodingOptions::default())?;
    let mut encoders = batch.field_encoders;
    // Only blobs use these, and we have none.
    let outside = &mut OutOfLineBuffers::new(0, 1);
    let (mut pages, mut first_row) = (Vec::new(), 0);
    for piece in pieces {
        let (levels, rows) = (RepDefBuilder::default(), piece.len() as u64);
        let tasks = encoders[0].maybe_encode(piece, outside, levels, first_row, rows)?;
        pages.extend(try_join_all(tasks).await?);
        first_row += rows;
    }
    let tasks = encoders[0].flush(outside)?;
    pages.extend(try_join_all(tasks).await?);
    pages.iter_mut().try_for_each(restore_definition_levels)?;
    Ok(pages)
}
