//! The nulls that rows with different leaves add to each other in one fragment.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use arrow::datatypes::{DataType, Fields, Schema};

/// About what a row takes in memory in a leaf that it lacks.
const CELL_BYTES: u64 = 8;

/// Padding up to this size is cheaper than another fragment.
const HARMLESS_BYTES: u64 = 64 << 20;

/// It grows with the square of the rows if each brings a new leaf, so it ends a fragment.
#[derive(Default)]
pub(crate) struct Padding {
    leaves: HashSet<u64>,
    /// The leaves of the rows that are being added.
    current: u64,
    rows: u64,
    filled_cells: u64,
}

impl Padding {
    /// The next rows have these leaves.
    pub fn start(&mut self, leaves: impl IntoIterator<Item = u64>) {
        self.current = 0;
        for leaf in leaves {
            self.leaves.insert(leaf);
            self.current += 1;
        }
    }

    /// The next rows have the leaves of `schema`.
    pub fn start_schema(&mut self, schema: &Schema) {
        let mut leaves = Vec::new();
        hash_paths(schema.fields(), &DefaultHasher::new(), &mut leaves);
        self.start(leaves);
    }

    pub fn add_rows(&mut self, rows: u64) {
        self.rows += rows;
        self.filled_cells += rows * self.current;
    }

    /// Whether rows of so many bytes, with their padding, are too much for one fragment.
    pub fn exceeds(&self, row_bytes: u64, memory_limit: u64) -> bool {
        let cells = self.rows * self.leaves.len().max(1) as u64;
        let bytes = (cells - self.filled_cells) * CELL_BYTES;
        row_bytes.saturating_add(bytes) > memory_limit
            || bytes > HARMLESS_BYTES.max(row_bytes.saturating_mul(4))
    }
}

fn hash_paths(fields: &Fields, parent: &DefaultHasher, leaves: &mut Vec<u64>) {
    for field in fields {
        let mut path = parent.clone();
        field.name().hash(&mut path);
        match field.data_type() {
            DataType::Struct(children) => hash_paths(children, &path, leaves),
            _ => leaves.push(path.finish()),
        }
    }
}
