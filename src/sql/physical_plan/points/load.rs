//! Decides what a points scan reads, and when.
//!
//! Columns are read in stages, cheap conditions first, and each stage reads only the datasets in
//! which a cell is left. Small datasets are read many at a time. Large ones are read in windows
//! of just the cells that the conditions on their coordinates select.

use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use arrow::datatypes::Schema;
use futures::future::{self, try_join_all};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use tokio::sync::OnceCell;

use super::leaders::best_first;
use super::place::{Croppable, Rows};
use super::ragged::Routes;
use super::reader::PointsReader;
use crate::Result;
use crate::nd::broadcast::{Grid, Slabs, cell_count};
use crate::sql::physical_plan::formulas::{Computed, Loaded, is_coarse};
use crate::table::scan::{Chunk, READ_AHEAD, RowRange};
use crate::table::session::Runtime;

/// The most datasets whose shapes are read at once.
const CHUNK_ROWS: usize = 1 << 14;

/// Datasets with this many cells span enough blocks on disk to be read in parts.
const LARGE_CELLS: usize = 1 << 14;

/// The most chunks that are read ahead from an object store, where each waits for requests.
const MAX_AHEAD: usize = 4;

/// What a text value is taken to cost in memory.
const TEXT_BYTES: usize = 8;

/// What is left to read of some cells: by column, the variables that are read in parts.
type PartlyRead = Arc<Vec<Option<Croppable>>>;

/// The rows of all datasets of a grid, and their routes once those are known.
type Source = (Chunk, OnceCell<Routes>);

impl PointsReader {
    /// The cells of `ranges` that may match. They come in order, unless a sort ranks them.
    pub(crate) fn chunks(
        self: &Arc<Self>,
        ranges: Vec<RowRange>,
    ) -> BoxStream<'static, Result<Loaded>> {
        let scan = &self.run.scan;
        // What is read ahead may turn out not to be needed.
        let ahead = match scan.limit.is_some() || self.ranked.is_some() {
            true => 1,
            false => scan.table.fragments_at_once(READ_AHEAD).min(MAX_AHEAD),
        };
        // Without a filter, as many datasets as the limit are likely to meet it.
        let rows = scan.limit.filter(|_| scan.filters.is_empty());
        let rows = rows.map_or(CHUNK_ROWS, |rows| rows.clamp(64, CHUNK_ROWS));
        let candidates = self
            .run
            .candidates(ranges, Schema::empty().into(), rows, None);

        let reader = self.clone();
        let rounds = candidates.and_then(move |chunk| {
            let reader = reader.clone();
            let runtime = reader.runtime();
            let is_ranked = reader.ranked.is_some();
            let rounds = async move { Ok(stream::iter(reader.rounds(chunk).await?).map(Ok)) };
            match is_ranked {
                true => runtime.run(rounds).left_future(),
                false => rounds.right_future(),
            }
        });
        let reader = self.clone();
        let pieces = rounds.try_flatten().map_ok(move |chunk| {
            let reader = reader.clone();
            reader
                .runtime()
                .run(async move { Ok(stream::iter(reader.cut(chunk).await?).map(Ok)) })
        });
        let reader = self.clone();
        let windows = pieces
            .try_buffered(ahead)
            .try_flatten()
            .map_ok(move |(chunk, grid)| {
                let reader = reader.clone();
                reader
                    .runtime()
                    .run(async move { reader.load(chunk, grid).await })
            });
        let reader = self.clone();
        let loads = windows
            .try_buffered(ahead)
            .try_flatten()
            .map_ok(move |(loaded, partly)| {
                let reader = reader.clone();
                async move {
                    match partly {
                        Some(partly) => {
                            reader
                                .runtime()
                                .run(async move { reader.load_window(loaded, &partly).await })
                                .await
                        }
                        None => Ok(loaded),
                    }
                }
            });
        loads
            .try_buffered(ahead)
            .try_filter(|loaded| future::ready(!loaded.runs.is_empty()))
            .boxed()
    }

    fn runtime(&self) -> Runtime {
        self.run.scan.table.runtime()
    }

    /// The cells whose values are read at once.
    fn max_cells(&self) -> usize {
        let large = self
            .formulas
            .columns
            .iter()
            .filter(|column| !is_coarse(column));
        let widths = large.map(|column| {
            column
                .field
                .data_type()
                .primitive_width()
                .unwrap_or(TEXT_BYTES)
        });
        let cells = self.run.chunk_bytes() / widths.sum::<usize>().max(4);
        cells
            .min(self.run.scan.limit.unwrap_or(usize::MAX))
            .max(4 * LARGE_CELLS)
    }

    /// Cuts `chunk` by the size of its anchors.
    async fn cut(&self, chunk: Chunk) -> Result<Vec<(Chunk, Grid)>> {
        let chunk = self.prune(chunk).await?;
        if chunk.is_empty() {
            return Ok(Vec::new());
        }
        let (grid, max_cells) = (self.grid(&chunk).await?, self.max_cells());
        let (mut pieces, mut start, mut cells) = (Vec::new(), 0, 0);
        for end in 1..=grid.datasets() {
            cells += grid.cells(end - 1);
            if end == grid.datasets() || cells + grid.cells(end) > max_cells {
                pieces.push((
                    chunk.slice(start, end - start),
                    grid.slice(start, end - start),
                ));
                (start, cells) = (end, 0);
            }
        }
        Ok(pieces)
    }

    /// Reads small datasets in full. Of large ones it reads the coarse columns, and gives windows.
    async fn load(
        &self,
        chunk: Chunk,
        grid: Grid,
    ) -> Result<BoxStream<'static, Result<(Loaded, Option<PartlyRead>)>>> {
        let mut loaded = Loaded::new(grid, self.formulas.columns.len());
        // The filter of a sort has become stricter since the chunk was cut.
        if self.ranked.is_some()
            && let Some(possible) = self.possible(&chunk).await?
        {
            loaded.runs.retain(|run| possible.value(run.dataset()));
        }
        let ([coarse, tested, rest], source) = (&self.stages, &(chunk, OnceCell::new()));
        self.read_whole(&mut loaded, source, coarse).await?;
        self.test(&mut loaded, coarse)?;
        if !loaded.runs.is_empty() {
            self.test_coarse(&mut loaded);
        }
        let Some(partly) = self.defer(&loaded, source).await? else {
            for stage in [tested, rest] {
                self.read_whole(&mut loaded, source, stage).await?;
                self.test(&mut loaded, stage)?;
            }
            self.run.matched.add(loaded.runs.len());
            return Ok(stream::iter([Ok((loaded, None))]).boxed());
        };
        let others = rest.iter().copied().filter(|it| partly[*it].is_none());
        self.read_whole(&mut loaded, source, &others.collect::<Vec<_>>())
            .await?;
        self.run.matched.add(loaded.runs.len());

        let (mut slabs, max_cells) = (Slabs::new(loaded.runs.clone()), self.max_cells());
        let mut windows = std::iter::from_fn(move || {
            let runs = slabs.next(&loaded.grid, &loaded.masks(), max_cells)?;
            Some(Ok((loaded.window(runs), Some(partly.clone()))))
        });
        // Most datasets fit one window, which is then found on this task and not the consumer's.
        let first = windows.next();
        Ok(stream::iter(first.into_iter().chain(windows)).boxed())
    }

    /// `None` unless the datasets are large, and all their large variables can be read in parts.
    async fn defer(&self, loaded: &Loaded, source: &Source) -> Result<Option<PartlyRead>> {
        if loaded.runs.is_empty() || cell_count(&loaded.runs) < LARGE_CELLS * loaded.runs.len() {
            return Ok(None);
        }
        let rows = rows(loaded, source)?;
        let opened = self
            .formulas
            .columns
            .iter()
            .map(async |column| match is_coarse(column) {
                true => Ok(Some(None)),
                false => Result::<_>::Ok(self.croppable(column, &rows).await?.map(Some)),
            });
        let opened = try_join_all(opened).await?.into_iter();
        Ok(opened.collect::<Option<Vec<_>>>().map(Arc::new))
    }

    async fn load_window(&self, mut loaded: Loaded, partly: &PartlyRead) -> Result<Loaded> {
        for stage in &self.stages[1..] {
            let variables = stage
                .iter()
                .filter_map(|&column| Some((column, partly[column].as_ref()?)));
            let (columns, variables): (Vec<_>, Vec<_>) = variables.unzip();
            let reads = variables
                .into_iter()
                .map(|variable| self.place_cropped(variable, &loaded.grid, &loaded.runs));
            for (column, placed) in columns
                .into_iter()
                .zip(try_join_all(reads.collect::<Vec<_>>()).await?)
            {
                loaded.set(column, placed);
            }
            self.test(&mut loaded, stage)?;
        }
        Ok(loaded)
    }

    /// Reads `columns` for the datasets that are left.
    async fn read_whole(
        &self,
        loaded: &mut Loaded,
        source: &Source,
        columns: &[usize],
    ) -> Result<()> {
        if loaded.runs.is_empty() || columns.is_empty() {
            return Ok(());
        }
        let rows = rows(loaded, source)?;
        let reads: Vec<_> = columns
            .iter()
            .map(|column| self.place(&self.formulas.columns[*column], &rows))
            .collect();
        let placed = try_join_all(reads).await?;
        for (column, placed) in columns.iter().zip(placed) {
            loaded.set(*column, placed);
        }
        Ok(())
    }

    /// Applies the sets of values of the columns of `stage`.
    fn test(&self, loaded: &mut Loaded, stage: &[usize]) -> Result<()> {
        for (column, values) in &self.sets {
            if stage.contains(column) && !loaded.runs.is_empty() {
                loaded.keep_values(*column, values, false)?;
            }
        }
        self.learned().test_values(loaded, stage)
    }

    /// Applies the other conditions on coarse columns, or leaves them for the cells.
    fn test_coarse(&self, loaded: &mut Loaded) {
        let mut computed = Computed::new(&self.formulas);
        for (position, test) in self.on_coarse.iter().enumerate() {
            match computed.holds_ahead(loaded, *test, self.max_cells()) {
                Some((cell_map, passes)) => loaded.keep(cell_map, passes, false),
                None => loaded.postponed.push(position),
            }
        }
        self.learned().test_coarse(loaded);
    }

    /// For each dataset of `chunk`, whether the hints leave it a chance, if they have a say.
    async fn possible(&self, chunk: &Chunk) -> Result<Option<BooleanBuffer>> {
        self.learned().possible(&self.run, chunk).await
    }

    /// The datasets of `chunk` that the stats do not rule out by the hints.
    async fn prune(&self, chunk: Chunk) -> Result<Chunk> {
        let Some(possible) = self.possible(&chunk).await? else {
            return Ok(chunk);
        };
        (self.run.counters.pruned).add(chunk.len() - possible.count_set_bits());
        chunk.keep(&possible)
    }

    /// `chunk` in the order in which it is best read.
    async fn rounds(&self, chunk: Chunk) -> Result<Vec<Chunk>> {
        match &self.ranked {
            Some(ranked) => best_first(&self.run, self.prune(chunk).await?, ranked).await,
            None => Ok(vec![chunk]),
        }
    }
}

/// The datasets of `chunk` that `loaded` has left.
fn rows<'a>(loaded: &'a Loaded, (chunk, routes): &'a Source) -> Result<Rows<'a>> {
    let datasets = loaded.datasets();
    let mut wanted = vec![false; chunk.len()];
    datasets.iter().for_each(|dataset| wanted[*dataset] = true);
    Ok(Rows {
        grid: &loaded.grid,
        chunk: chunk.keep(&wanted.into())?,
        datasets,
        routes,
    })
}
