//! One leaf of the rows of a data file, and the work of encoding it.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StructArray};
use arrow::datatypes::DataType;
use futures::FutureExt;
use futures::future::BoxFuture;
use lance_core::datatypes::Field as LanceField;
use lance_encoding::encoder::EncodedPage;

use super::by_lance;
use super::choice::Choices;
use super::items::Items;
use super::layout::has_dictionary;
use super::nesting::structs_and_leaf;
use super::span::Span;
use crate::Result;
use crate::nd::{VALUES, used_items};
use crate::table::schema::encoding::Constraints;
use crate::table::schema::names;
use crate::table::session::Runtime;

/// The most that the items of a page take in memory, unless those of one batch take more. A larger
/// page spreads the cost of its dictionary, but its index is read even for one row.
const PAGE_BYTES: u64 = 16 << 20;

/// A leaf is minor if its file takes this many times as much memory.
const MINOR: u64 = 100;

type Task = BoxFuture<'static, Result<Vec<EncodedPage>>>;

pub(crate) struct Leaf {
    /// Its column, without the other leaves.
    column: LanceField,
    /// The same of each batch, and the bytes of the items there.
    pieces: Vec<(ArrayRef, u64)>,
}

impl Leaf {
    /// The leaves of `column`, in their order. `arrays` has its rows, batch by batch.
    pub fn all_in(column: &LanceField, arrays: Vec<ArrayRef>) -> Result<Vec<Self>> {
        if !column.logical_type.is_struct() {
            let pieces = arrays.into_iter().map(|array| {
                let bytes = item_bytes(&array)?;
                Ok((array, bytes))
            });
            return Ok(vec![Self {
                column: column.clone(),
                pieces: pieces.collect::<Result<_>>()?,
            }]);
        }
        let childless = LanceField {
            children: Vec::new(),
            ..column.clone()
        };
        let mut leaves = Vec::new();
        for (index, child) in column.children.iter().enumerate() {
            let children = arrays.iter().map(|it| it.as_struct().column(index).clone());
            for mut leaf in Self::all_in(child, children.collect())? {
                for ((piece, _), parent) in leaf.pieces.iter_mut().zip(&arrays) {
                    let field = parent.as_struct().fields()[index].as_ref().clone();
                    let field =
                        (field.with_data_type(piece.data_type().clone())).with_nullable(true);
                    let (children, nulls) = (vec![piece.clone()], parent.nulls().cloned());
                    *piece = Arc::new(StructArray::try_new(vec![field].into(), children, nulls)?);
                }
                leaf.column = LanceField {
                    children: vec![leaf.column],
                    ..childless.clone()
                };
                leaves.push(leaf);
            }
        }
        Ok(leaves)
    }

    /// What its items take in memory.
    pub fn bytes(&self) -> u64 {
        self.pieces.iter().map(|(_, bytes)| bytes).sum()
    }

    /// Whether it is the values of a variable, of a fixed width, whose shapes then tell its size.
    pub fn is_sized_by_shapes(&self) -> bool {
        let values = self.column.child(VALUES);
        let item = values.and_then(|values| values.children.first());
        names::is_variable(&self.column.name)
            && item.is_some_and(|it| it.data_type().is_primitive())
    }

    /// The tasks that make its pages, in order. None starts before it is polled. `file_bytes` is what
    /// the items of all leaves take in memory.
    pub fn tasks(self, constraints: Constraints, file_bytes: u64, runtime: &Runtime) -> Vec<Task> {
        let Some((first, _)) = self.pieces.first() else {
            return Vec::new();
        };
        let item_type = match structs_and_leaf(first).1.data_type() {
            DataType::List(item) => item.data_type(),
            other => other,
        };
        let nullable_structs = self.nullable_structs();
        let is_minor = self.bytes() < file_bytes / MINOR;
        let own_task = |pieces| -> Task {
            let nullable_structs = nullable_structs.clone();
            let work = move || {
                Span::new(pieces, &nullable_structs)?.pages(&Choices::new(constraints, is_minor)?)
            };
            runtime.clone().run_blocking(work).boxed()
        };
        if Items::can_hold(item_type) && !constraints.needs_lance {
            return self.spans().into_iter().map(own_task).collect();
        }
        // In Lance too a dictionary comes before any option, but it would give short text none.
        let text =
            (item_type.is_string()).then(|| self.spans().into_iter().map(own_task).collect());
        let has_null_structs = nullable_structs.contains(&true);
        let task = async move {
            let mut pages = Vec::new();
            for task in text.unwrap_or_else(Vec::new) {
                pages.extend(task.await?);
            }
            if !pages.is_empty() && pages.iter().all(has_dictionary) {
                return Ok(pages);
            }
            let pieces = self.pieces.into_iter().map(|(piece, _)| piece).collect();
            by_lance::pages(self.column, pieces, has_null_structs).await
        };
        vec![task.boxed()]
    }

    /// For each of its structs, from the outermost, whether it is null in some row.
    fn nullable_structs(&self) -> Vec<bool> {
        let mut nullable = Vec::new();
        for (piece, _) in &self.pieces {
            let structs = structs_and_leaf(piece).0;
            nullable.resize(structs.len(), false);
            for (is_nullable, parent) in nullable.iter_mut().zip(structs) {
                *is_nullable |= parent.null_count() > 0;
            }
        }
        nullable
    }

    /// Its pieces, in groups that each fill a page.
    fn spans(&self) -> Vec<Vec<ArrayRef>> {
        let (mut spans, mut filled): (Vec<Vec<ArrayRef>>, _) = (Vec::new(), 0);
        for (piece, bytes) in &self.pieces {
            match spans.last_mut() {
                Some(span) if filled + bytes <= PAGE_BYTES => span.push(piece.clone()),
                _ => {
                    spans.push(vec![piece.clone()]);
                    filled = 0;
                }
            }
            filled += bytes;
        }
        spans
    }
}

fn item_bytes(array: &ArrayRef) -> Result<u64> {
    match array.as_list_opt() {
        Some(lists) => item_bytes(&used_items(lists)),
        None => Ok(array.to_data().get_slice_memory_size()? as u64),
    }
}
