//! Cuts rows into batches of a bounded size, before their values are read.

use std::collections::HashMap;
use std::ops::Range;

use arrow::array::{Array, AsArray};
use arrow::datatypes::{SchemaRef, UInt32Type};
use lance_table::format::Fragment;

use super::file::FilePart;
use super::{Access, FragmentReader, count, read_files};
use crate::Result;
use crate::nd::{self, DIM_SIZES, VALUES};
use crate::table::Leaves;
use crate::table::layout::{Layout, leaf_ids};

/// What a text value is taken to cost, and what every leaf costs in each row.
const GUESS: u64 = 8;

/// What tells how large a row is in memory. Its size on disk does not: a constant field
/// compresses to nothing.
pub(super) struct Sizes {
    /// The bytes of a row outside the values of its variables.
    fixed: u64,
    /// The dimension sizes of the variables whose values are wanted.
    schema: SchemaRef,
    files: Vec<FilePart>,
    /// For each of those variables, the bytes of one value.
    widths: Vec<u64>,
}

impl Sizes {
    pub async fn new(
        access: Access<'_>,
        layout: &Layout,
        fragment: &Fragment,
        wanted: &SchemaRef,
        parts: &[FilePart],
    ) -> Result<Self> {
        let rows = fragment.physical_rows.unwrap_or(1).max(1) as u64;
        let mut on_disk: HashMap<_, _> = parts.iter().flat_map(FilePart::leaf_bytes).collect();
        let (mut leaves, mut variables, mut widths) = (Leaves::default(), Vec::new(), Vec::new());
        for field in wanted.fields() {
            let name = field.name();
            let stored = layout
                .stored_field(name)
                .and_then(|column| column.child(VALUES));
            let Some((value_type, stored)) = nd::value_type(field.data_type()).zip(stored) else {
                continue;
            };
            let id = leaf_ids(stored)[0];
            if nd::is_variable(field) && on_disk.contains_key(&id) {
                // Text of unknown length also counts with its size on disk.
                let width = value_type
                    .primitive_width()
                    .inspect(|_| _ = on_disk.remove(&id));
                widths.push(width.map_or(GUESS, |width| width as u64));
                leaves.add(&[name, DIM_SIZES]);
                variables.extend(layout.field(name).cloned());
            }
        }
        let schema = SchemaRef::new(arrow::datatypes::Schema::new(leaves.narrow(&variables)));
        Ok(Self {
            fixed: on_disk.values().map(|bytes| GUESS + bytes / rows).sum(),
            files: FilePart::open_all(access, layout, fragment, &schema).await?,
            schema,
            widths,
        })
    }
}

impl FragmentReader {
    /// About how many bytes each row in `ranges` takes in memory.
    pub async fn row_bytes(&self, ranges: &[Range<u64>]) -> Result<Vec<u64>> {
        let sizes = &self.0.sizes;
        let mut bytes = vec![sizes.fixed.max(1); count(ranges) as usize];
        let batch = read_files(&sizes.files, &sizes.schema, ranges).await?;
        for (column, width) in batch.columns().iter().zip(&sizes.widths) {
            let shapes = column.as_struct().column(0).as_list::<i32>();
            let dims = shapes.values().as_primitive::<UInt32Type>().values();
            for (row, total) in bytes.iter_mut().enumerate() {
                if shapes.is_valid(row) {
                    let shape = dims[nd::item_range(shapes, row)].iter();
                    let size = shape.fold(*width, |size, &dim| size.saturating_mul(dim.into()));
                    *total = total.saturating_add(size);
                }
            }
        }
        Ok(bytes)
    }

    /// Cuts `ranges` into batches within both limits. A batch has at least one row.
    pub async fn split(
        &self,
        ranges: &[Range<u64>],
        max_rows: usize,
        max_bytes: usize,
    ) -> Result<Vec<Vec<Range<u64>>>> {
        let bytes = match count(ranges) {
            1 => vec![1],
            _ => self.row_bytes(ranges).await?,
        };
        let pieces = cut(ranges, &bytes, max_rows, max_bytes as u64);
        Ok(pieces.into_iter().map(|(ranges, _)| ranges).collect())
    }
}

/// Pieces of `ranges`, each with its bytes. `row_bytes` has an entry per row in `ranges`.
pub(crate) fn cut(
    ranges: &[Range<u64>],
    row_bytes: &[u64],
    max_rows: usize,
    max_bytes: u64,
) -> Vec<(Vec<Range<u64>>, u64)> {
    let mut pieces: Vec<(Vec<Range<u64>>, u64)> = Vec::new();
    let mut rows = 0;
    for (row, &bytes) in ranges.iter().cloned().flatten().zip(row_bytes) {
        match pieces.last_mut() {
            Some((piece, total)) if rows < max_rows && total.saturating_add(bytes) <= max_bytes => {
                match piece.last_mut() {
                    Some(run) if run.end == row => run.end += 1,
                    _ => piece.push(row..row + 1),
                }
                *total += bytes;
                rows += 1;
            }
            _ => {
                pieces.push((std::iter::once(row..row + 1).collect(), bytes));
                rows = 1;
            }
        }
    }
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_row_goes_alone_and_gaps_are_kept() {
        let pieces = cut(&[0..3, 5..9], &[1, 50, 1, 1, 1, 1, 1], 3, 10);
        let expected = "[([0..1], 1), ([1..2], 50), ([2..3, 5..7], 3), ([7..9], 2)]";
        assert_eq!(format!("{pieces:?}"), expected);
    }
}
