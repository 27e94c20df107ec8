//! Reads chosen positions along each dimension of a variable, and only the blocks that hold them.

use arrow::array::{ArrayRef, new_empty_array};
use arrow::compute::concat;
use futures::{StreamExt, TryStreamExt, stream};

use crate::nd::broadcast::Run;
use crate::table::handle::Table;
use crate::table::scan::{READ_AHEAD, ScanCounters, Stored};
use crate::{Error, Result};

/// The most rows and cells of one task, unless a single row has more cells.
const ROWS_AT_ONCE: usize = 128;
const CELLS_AT_ONCE: usize = 1 << 20;

/// Some cells of one row.
#[derive(Debug, Clone)]
pub struct CellBox {
    /// The number of the row in its table.
    pub row: u64,
    /// For each dimension its size, and the ascending positions to read unless all are.
    pub axes: Vec<(u32, Option<Vec<u32>>)>,
}

impl CellBox {
    fn whole(&self) -> usize {
        self.axes.iter().map(|it| it.0 as usize).product()
    }

    fn len(&self) -> usize {
        let len =
            |(size, picks): &(u32, Option<Vec<_>>)| picks.as_ref().map_or(*size as _, Vec::len);
        self.axes.iter().map(len).product()
    }

    /// Adds its cells in C order, as those of the `dataset`th row.
    fn push_runs(&self, dataset: usize, runs: &mut Vec<Run>) {
        fn walk(axes: &[(u32, Option<Vec<u32>>)], start: usize, each: &mut impl FnMut(usize)) {
            let Some(((size, picks), inner)) = axes.split_first() else {
                return each(start);
            };
            let step = |at: u32| walk(inner, start * *size as usize + at as usize, each);
            match picks {
                Some(picks) => picks.iter().copied().for_each(step),
                None => (0..*size).for_each(step),
            }
        }
        let cut = (self.axes.iter()).rposition(|it| it.1.is_some());
        let (outer, inner) = self.axes.split_at(cut.map_or(0, |at| at + 1));
        let len: usize = inner.iter().map(|it| it.0 as usize).product();
        if len > 0 {
            walk(outer, 0, &mut |at| {
                Run::new(dataset, at * len, len).push_onto(runs);
            });
        }
    }
}

impl Table {
    /// The stored elements of `column` in each box, one box after the other.
    pub(crate) async fn read_boxes(&self, column: &str, boxes: Vec<CellBox>) -> Result<ArrayRef> {
        let field = (self.elements_field(column)).ok_or_else(|| self.no_such_variable(column))?;
        let is_outside = |(size, picks): &(u32, Option<Vec<u32>>)| {
            (picks.iter()).any(|it| !it.is_sorted() || it.last() >= Some(size))
        };
        if boxes.iter().flat_map(|it| &it.axes).any(is_outside) {
            return Err(Error::Internal("cells lie outside their row".into()));
        }
        let numbers: Vec<_> = boxes.iter().map(|it| it.row).collect();
        let (mut boxes, mut reads) = (boxes.into_iter(), Vec::new());
        for chunk in self.chunks_of(&numbers)? {
            let mut offset = 0;
            while offset < chunk.len() {
                let (mut own, mut cells) = (Vec::new(), 0);
                while cells < CELLS_AT_ONCE
                    && own.len() < ROWS_AT_ONCE.min(chunk.len() - offset)
                    && let Some(next) = boxes.next()
                {
                    cells += next.len();
                    own.push(next);
                }
                let (table, field) = (self.clone(), field.clone());
                let chunk = chunk.slice(offset, own.len());
                offset += own.len();
                reads.push(async move {
                    let mut runs = Vec::new();
                    (own.iter().enumerate()).for_each(|(at, it)| it.push_runs(at, &mut runs));
                    let stored = Stored {
                        table: &table,
                        chunk: &chunk,
                        counters: &ScanCounters::default(),
                    };
                    let sizes: Vec<_> = own.iter().map(CellBox::whole).collect();
                    stored.elements(&field, &sizes, &runs).await
                });
            }
        }
        let runtime = self.runtime();
        let reads = stream::iter(reads).map(move |read| runtime.clone().run(read));
        let reads = reads.buffered(self.fragments_at_once(2 * READ_AHEAD));
        let parts: Vec<_> = reads.boxed().try_collect().await?;
        Ok(match parts.as_slice() {
            [] => new_empty_array(field.data_type()),
            _ => concat(&Vec::from_iter(parts.iter().map(AsRef::as_ref)))?,
        })
    }
}
