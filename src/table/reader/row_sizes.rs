//! Tells how large rows are, before their values are read.

use std::collections::HashMap;
use std::ops::Range;

use arrow::array::{Array, AsArray};
use arrow::datatypes::{SchemaRef, UInt32Type};
use lance_table::format::Fragment;

use super::file::{FileLeaves, read_files};
use super::footer::Access;
use super::ranges::count;
use crate::Result;
use crate::nd::{self, DIM_SIZES, VALUES};
use crate::table::schema::{Leaves, TableSchema, leaf_ids};

/// What a text value is taken to cost, and what every leaf costs in each row.
const GUESS: u64 = 8;

/// What tells how large a row is in memory. Its size on disk does not: a constant field
/// compresses to nothing.
pub(super) struct RowSizes {
    /// The bytes of a row outside the values of its variables.
    fixed: u64,
    /// The dimension sizes of the variables whose values are wanted.
    schema: SchemaRef,
    files: Vec<FileLeaves>,
    /// For each of those variables, the bytes of one value.
    widths: Vec<u64>,
}

impl RowSizes {
    pub async fn new(
        access: Access<'_>,
        table_schema: &TableSchema,
        fragment: &Fragment,
        wanted: &SchemaRef,
        parts: &[FileLeaves],
    ) -> Result<Self> {
        let rows = fragment.physical_rows.unwrap_or(1).max(1) as u64;
        let mut by_leaf: HashMap<_, _> = parts.iter().flat_map(FileLeaves::leaf_bytes).collect();
        let (mut leaves, mut variables, mut widths) = (Leaves::default(), Vec::new(), Vec::new());
        for field in wanted.fields() {
            let name = field.name();
            let stored = table_schema
                .stored_field(name)
                .and_then(|column| column.child(VALUES));
            let Some((value_type, stored)) = nd::value_type(field.data_type()).zip(stored) else {
                continue;
            };
            let id = leaf_ids(stored)[0];
            if nd::is_variable(field) && by_leaf.contains_key(&id) {
                // Text of unknown length also counts with the size of its leaf.
                let width = value_type
                    .primitive_width()
                    .inspect(|_| _ = by_leaf.remove(&id));
                widths.push(width.map_or(GUESS, |width| width as u64));
                leaves.add(&[name, DIM_SIZES]);
                variables.extend(table_schema.field(name).cloned());
            }
        }
        let schema = SchemaRef::new(arrow::datatypes::Schema::new(leaves.select(&variables)));
        Ok(Self {
            fixed: by_leaf.values().map(|bytes| GUESS + bytes / rows).sum(),
            files: FileLeaves::open_all(access, table_schema, fragment, &schema).await?,
            schema,
            widths,
        })
    }

    /// About how many bytes each row in `ranges` takes in memory.
    pub async fn row_bytes(&self, ranges: &[Range<u64>]) -> Result<Vec<u64>> {
        let mut bytes = vec![self.fixed.max(1); count(ranges) as usize];
        let batch = read_files(&self.files, &self.schema, ranges).await?;
        for (column, width) in batch.columns().iter().zip(&self.widths) {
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
}
