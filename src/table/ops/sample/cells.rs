//! Reads the cells that some points are nearest to.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, UInt32Array, make_comparator, new_empty_array};
use arrow::compute::{SortOptions, concat, take};
use futures::{StreamExt, TryStreamExt, stream};

use super::index::Sampler;
use crate::Result;
use crate::nd::broadcast::{Run, nan_to_null};
use crate::nd::nearest::{Repeated, Search};
use crate::table::scan::{Chunk, READ_AHEAD};

/// The most cells that one task reads. Each may need a mini-block of its own in memory.
const CELLS_AT_ONCE: usize = 1 << 11;

/// A tile, and the number of a cell in it.
type Cell = (u32, u32);

impl Sampler {
    /// The value for each point. `points` has a column for each coordinate of the sampling.
    pub(crate) async fn values(self: Arc<Self>, points: &[ArrayRef]) -> Result<ArrayRef> {
        let mut wanted = match self.find(points)? {
            Ok(wanted) => wanted,
            Err(Repeated { dataset, axis }) => {
                let name = &self.coordinates[axis].name;
                let fault = format!("its '{name}' has the nearest value twice");
                return Err(self.refusal(dataset, fault).await);
            }
        };
        wanted.sort_unstable();
        let groups = || wanted.chunk_by(|a, b| a.0 == b.0);
        let cells: Vec<Cell> = groups().map(|same| same[0].0).collect();
        let values = self.clone().read(&cells).await?;

        let order = make_comparator(&values, &values, SortOptions::default())?;
        let mut chosen: Vec<Option<u32>> = vec![None; points.first().map_or(0, |it| it.len())];
        for (at, same) in groups().enumerate().filter(|(at, _)| values.is_valid(*at)) {
            for &(_, point) in same {
                let first = *chosen[point as usize].get_or_insert(at as u32) as usize;
                if first != at && order(first, at).is_ne() {
                    let fault = format!(
                        "{} has another value at the same point; sample a table of one grid, or \
                         add the coordinate that tells them apart to the query",
                        self.describe(cells[at].0 as usize).await?
                    );
                    return Err(self.refusal(cells[first].0 as usize, fault).await);
                }
            }
        }
        Ok(take(&values, &UInt32Array::from(chosen), None)?)
    }

    /// Each cell that a point is nearest to, with the number of that point.
    fn find(&self, points: &[ArrayRef]) -> Result<Result<Vec<(Cell, u32)>, Repeated>> {
        let columns = self.coordinates.iter();
        let columns = columns.map(|it| it.labels.floats(&points[it.position]));
        let columns: Vec<_> = columns.collect::<Result<_>>()?;
        let (mut wanted, mut search) = (Vec::new(), Search::default());
        let searched = (0..columns.first().map_or(0, Vec::len)).try_for_each(|row| {
            let point = columns.iter().map(|column| column[row]);
            let each = |tile, cell| wanted.push(((tile as u32, cell as u32), row as u32));
            self.nearest.cells(point, &mut search, each)
        });
        Ok(searched.map(|()| wanted))
    }

    /// `cells` ascend. What is missing is null.
    async fn read(self: Arc<Self>, cells: &[Cell]) -> Result<ArrayRef> {
        let fragment = |cell: &Cell| self.tiles[cell.0 as usize].fragment;
        let pieces = cells.chunk_by(|a, b| fragment(a) == fragment(b));
        let pieces = pieces.flat_map(|cells| cells.chunks(CELLS_AT_ONCE));
        let reads = pieces.map(|cells| {
            let (sampler, cells) = (self.clone(), cells.to_vec());
            (self.table.runtime()).run(async move { sampler.read_in_fragment(&cells).await })
        });
        let reads = stream::iter(reads.collect::<Vec<_>>());
        let reads = reads.buffered(self.table.fragments_at_once(2 * READ_AHEAD));
        let mut parts: Vec<_> = reads.try_collect().await?;
        parts.push(new_empty_array(self.variable.data_type()));
        let parts: Vec<_> = parts.iter().map(AsRef::as_ref).collect();
        Ok(nan_to_null(concat(&parts)?))
    }

    async fn read_in_fragment(&self, cells: &[Cell]) -> Result<ArrayRef> {
        let (mut tiles, mut runs) = (Vec::new(), Vec::new());
        for (at, own) in cells.chunk_by(|a, b| a.0 == b.0).enumerate() {
            tiles.push(self.tiles[own[0].0 as usize]);
            (own.iter()).for_each(|cell| Run::new(at, cell.1 as usize, 1).push_onto(&mut runs));
        }
        let rows = tiles.iter().map(|tile| tile.row..tile.row + 1);
        let chunk = Chunk::new(tiles[0].fragment, rows.collect());
        let sizes: Vec<_> = tiles.iter().map(|tile| tile.cells).collect();
        self.stored(&chunk)
            .elements(&self.variable, &sizes, &runs)
            .await
    }
}
