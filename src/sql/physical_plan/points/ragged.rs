//! Reads the counts and indexes of the ragged datasets among some.

use arrow::array::{AsArray, Float64Array, ListArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use datafusion::execution::memory_pool::MemoryReservation;
use futures::future::try_join_all;
use futures::try_join;

use super::reader::PointsReader;
use crate::Result;
use crate::nd::broadcast::{Grid, Ragged, Shapes, Tie};
use crate::nd::convert::Position;
use crate::nd::item_range;
use crate::nd::links::Link;
use crate::table::reader::Coding;
use crate::table::scan::{Chunk, Stored};

/// Where the links of each dataset of a grid lead.
pub(super) struct Routes {
    pub datasets: Vec<Ragged>,
    _memory: MemoryReservation,
}

/// A link in some rows.
struct Column<'a> {
    link: &'a Link,
    lists: ListArray,
    values: Float64Array,
    /// By row. Another may have a variable of that name which is another link, or none.
    applies: Vec<bool>,
}

impl PointsReader {
    /// The routes of those `datasets` of `grid` whose rows are in `chunk`.
    pub(super) async fn routes(
        &self,
        grid: &Grid,
        datasets: &[usize],
        chunk: &Chunk,
    ) -> Result<Routes> {
        let stored = self.stored(chunk);
        let reads = self.anchor.links.iter().map(|link| read(stored, link));
        let columns = try_join_all(reads.collect::<Vec<_>>()).await?;
        let columns: Vec<_> = columns.into_iter().flatten().collect();
        let mut ragged = Vec::new();
        ragged.resize_with(grid.datasets(), Ragged::default);
        if !columns.is_empty() {
            let reads = &stored.counters.reads;
            let positions = stored.table.chunk_positions(chunk.fragment, reads).await?;
            let whole = Position::default();
            for (row, (&dataset, number)) in datasets.iter().zip(chunk.rows()).enumerate() {
                let ties: Vec<_> = columns.iter().filter_map(|it| it.tie(row)).collect();
                let position = positions.get(&number).unwrap_or(&whole);
                ragged[dataset] = Ragged::new(grid.shapes(), dataset, &ties, position);
            }
        }
        Ok(Routes {
            _memory: self.run.reserve(ragged.iter().map(Ragged::bytes).sum())?,
            datasets: ragged,
        })
    }
}

impl Column<'_> {
    fn tie(&self, row: usize) -> Option<Tie<'_>> {
        let items = item_range(&self.lists, row);
        (self.applies[row]).then(|| (self.link, self.values.slice(items.start, items.len())))
    }
}

/// `None` if no row has the link.
async fn read<'a>(stored: Stored<'_>, link: &'a Link) -> Result<Option<Column<'a>>> {
    let (table, name) = (stored.table, &link.variable);
    let field = table.elements_field(name);
    let Some(field) = field.filter(|_| table.fragment_has(stored.chunk.fragment, name)) else {
        return Ok(None);
    };
    let written = stored.text_attribute(name, link.kind.attribute());
    let (Some(written), shapes) = try_join!(written, stored.shapes(name, &None))? else {
        return Ok(None);
    };
    let written = written.as_string::<i32>().iter().enumerate();
    let applies = written.map(|(row, it)| it == Some(&link.written) && lies(&shapes, row, link));
    let applies: Vec<_> = applies.collect();
    if !applies.contains(&true) {
        return Ok(None);
    }
    let lists = stored.values(&field, Coding::TextOnly).await?;
    let values = cast(lists.values(), &DataType::Float64)?;
    Ok(Some(Column {
        link,
        values: values.as_primitive::<Float64Type>().clone(),
        lists,
        applies,
    }))
}

/// Whether the variable has the dimensions of `link` in `row`.
fn lies(shapes: &Shapes, row: usize, link: &Link) -> bool {
    shapes.is_present(row) && shapes.names(row).eq(link.along())
}
