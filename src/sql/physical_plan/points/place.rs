//! Reads one column of some datasets, and places it on the anchor.

use std::sync::Arc;

use arrow::array::Int64Array;
use arrow::datatypes::FieldRef;
use futures::try_join;
use tokio::sync::OnceCell;

use super::ragged::Routes;
use super::reader::PointsReader;
use crate::nd::broadcast::{CellMap, Grid, Lead, Run, Shapes, Trouble, nan_to_null};
use crate::sql::physical_plan::formulas::{Elements, Placed};
use crate::table::reader::{Coding, Items, ListLeaf};
use crate::table::scan::{Chunk, ColumnSource, Misfit, ViewColumn};
use crate::{Error, Result};

/// Some datasets of a grid, and their stored rows.
pub(super) struct Rows<'a> {
    pub grid: &'a Grid,
    pub datasets: Vec<usize>,
    pub chunk: Chunk,
    /// Found when a column first needs them. Later columns are read for no other datasets.
    pub routes: &'a OnceCell<Routes>,
}

/// A variable with an element for each cell, of which any can be read without the rest.
pub(super) struct Croppable {
    leaf: ListLeaf,
    cell_map: CellMap,
    /// By dataset of the grid: its position in `chunk`, and its items.
    items: Vec<Option<(usize, Items)>>,
    field: FieldRef,
    chunk: Chunk,
}

impl PointsReader {
    /// The anchor's cells in `chunk`.
    pub(crate) async fn grid(&self, chunk: &Chunk) -> Result<Grid> {
        let (variable, dims) = (&self.anchor.variable, &self.anchor.dims);
        Grid::new(self.stored(chunk).shapes(variable, dims).await?)
    }

    /// The shapes of a variable in `chunk`, if they fit its `grid` everywhere without links.
    pub(crate) async fn fitting(
        &self,
        chunk: &Chunk,
        grid: &Grid,
        column: &ViewColumn,
    ) -> Result<Option<Shapes>> {
        let ColumnSource::Elements { dims, .. } = &column.source else {
            return Ok(None);
        };
        let shapes = self.stored(chunk).shapes(column.field.name(), dims).await?;
        let (datasets, mut fits) = (Vec::from_iter(0..chunk.len()), true);
        let (items, lead) = (|row| 0..shapes.elements(row), |_, _| Lead::Nowhere);
        CellMap::of_variable(grid, &datasets, &shapes, items, lead, |_| fits = false)?;
        Ok(fits.then_some(shapes))
    }

    pub(super) async fn place(&self, column: &ViewColumn, rows: &Rows<'_>) -> Result<Placed> {
        let (grid, datasets, stored) = (rows.grid, &rows.datasets, self.stored(&rows.chunk));
        let per_dataset = |array| (Elements::Plain(array), CellMap::per_dataset(grid, datasets));
        let (elements, cell_map) = match (&column.source, column.stored_field()) {
            (ColumnSource::Elements { dims, coarse, .. }, _) => {
                let name = column.field.name();
                // A coarse variable is looked up before broadcasting repeats it.
                let coding = if *coarse {
                    Coding::TextOnly
                } else {
                    Coding::WhereStored
                };
                let values = stored.values(&column.field, coding);
                let (values, shapes) = match dims {
                    Some(dims) if dims.len() <= 1 => {
                        let values = values.await?;
                        let shapes = Shapes::of_values(&values, dims)?;
                        (values, shapes)
                    }
                    _ if *name == self.anchor.variable && datasets.len() == grid.datasets() => {
                        (values.await?, grid.shapes().clone())
                    }
                    _ => try_join!(values, stored.shapes(name, dims))?,
                };
                let cell_map = self
                    .cell_map(column, rows, &shapes, values.value_offsets())
                    .await?;
                let elements = match coarse {
                    true => Elements::Plain(nan_to_null(values.values().clone())),
                    false => Elements::WithNan(values.values().clone()),
                };
                (elements, cell_map)
            }
            (ColumnSource::Index(dim), _) => {
                (Elements::Counting, CellMap::along(grid, datasets, dim))
            }
            (ColumnSource::Attribute { .. }, Some(field)) => {
                per_dataset(stored.attribute(field).await?)
            }
            (_, Some(field)) => per_dataset(stored.column(field).await?),
            (_, None) => per_dataset(Arc::new(Int64Array::from_iter_values(stored.numbers()))),
        };
        self.placed(elements, cell_map)
    }

    /// `None` if the variable can only be read whole.
    pub(super) async fn croppable(
        &self,
        column: &ViewColumn,
        rows: &Rows<'_>,
    ) -> Result<Option<Croppable>> {
        let (name, chunk, stored) = (column.field.name(), &rows.chunk, self.stored(&rows.chunk));
        let (ColumnSource::Elements { dims, .. }, Some(leaf)) =
            (&column.source, stored.values_leaf(name).await?)
        else {
            return Ok(None);
        };
        let (located, shapes) = try_join!(leaf.locate(chunk.ranges()), stored.shapes(name, dims))?;
        let Some(located) = located else {
            return Ok(None);
        };
        let (mut offsets, mut items) = (vec![0], vec![None; rows.grid.datasets()]);
        for (row, located) in located.into_iter().enumerate() {
            let Ok(end) = i32::try_from(offsets[row] as usize + located.len()) else {
                return Ok(None);
            };
            offsets.push(end);
            items[rows.datasets[row]] = Some((row, located)).filter(|_| shapes.is_present(row));
        }
        let cell_map = self.cell_map(column, rows, &shapes, &offsets).await?;
        Ok(cell_map.follows_grid().then_some(Croppable {
            leaf,
            cell_map,
            items,
            field: column.field.clone(),
            chunk: chunk.clone(),
        }))
    }

    /// Reads just the cells of `runs`.
    pub(super) async fn place_cropped(
        &self,
        variable: &Croppable,
        grid: &Grid,
        runs: &[Run],
    ) -> Result<Placed> {
        let (cell_map, elements) = variable.cell_map.cropped(grid, runs);
        let located = elements.iter().filter_map(|run| {
            let (row, items) = variable.items[run.dataset()].as_ref()?;
            let (start, len) = (run.start(), run.len());
            Some((Run::new(*row, start, len), items.part(start, len)))
        });
        let (in_rows, parts): (Vec<_>, Vec<_>) = located.unzip();
        let values = match variable.leaf.read_items(&parts).await? {
            Some(values) => values,
            None => {
                let stored = self.stored(&variable.chunk);
                stored.cut_from_rows(&variable.field, &in_rows).await?
            }
        };
        self.placed(Elements::WithNan(values), cell_map)
    }

    fn placed(&self, elements: Elements, cell_map: CellMap) -> Result<Placed> {
        Ok(Placed {
            _memory: self.run.reserve(elements.bytes())?,
            elements,
            cell_map: cell_map.into(),
        })
    }

    async fn cell_map(
        &self,
        column: &ViewColumn,
        rows: &Rows<'_>,
        shapes: &Shapes,
        offsets: &[i32],
    ) -> Result<CellMap> {
        let (name, grid, datasets) = (column.field.name(), rows.grid, &rows.datasets);
        let routes = match column.is_linked() {
            true => {
                let find = || self.routes(grid, datasets, &rows.chunk);
                Some(rows.routes.get_or_try_init(find).await?)
            }
            false => None,
        };
        let (mut misfit, mut broken, mut unaligned) = (None, None, None);
        let items = |row: usize| offsets[row] as usize..offsets[row + 1] as usize;
        let lead = |row: usize, axis: usize| {
            let found = routes.and_then(|routes| {
                let (dim, size) = (shapes.name(row, axis), shapes.sizes(row)[axis]);
                routes.datasets[datasets[row]].route(dim, size as usize)
            });
            match found {
                None => return Lead::Nowhere,
                Some(Ok((axis, route))) => return Lead::From(axis, route),
                Some(Err(Trouble::Broken(cause))) => broken.get_or_insert((row, cause)),
                Some(Err(Trouble::Misfit(cause))) => unaligned.get_or_insert((row, cause)),
            };
            Lead::Blocked
        };
        let cell_map = CellMap::of_variable(grid, datasets, shapes, items, lead, |row| {
            misfit.get_or_insert(row);
        });
        let cell_map = cell_map.map_err(|error| error.about(format_args!("variable '{name}'")))?;

        let anchor = &self.anchor.variable;
        let advice = "give the option {'misfit': 'null'} to read it as NULL there";
        let misfit = misfit.filter(|_| self.anchor.misfit == Misfit::Error);
        let (row, message) = match (broken, misfit, unaligned) {
            (Some((row, cause)), ..) => (
                row,
                format!(
                    "'{name}' cannot be matched with the samples of '{anchor}': {cause}. Store \
                     it again once it is right, or leave the column or the dataset out of the query"
                ),
            ),
            (_, Some(_), Some((row, cause))) => (
                row,
                format!("'{name}' does not line up with the anchor '{anchor}': {cause}; {advice}"),
            ),
            (_, Some(row), None) => (
                row,
                format!(
                    "'{name}' has the dimensions {}, which do not fit the anchor '{anchor}' {}; \
                     {advice}",
                    shapes.describe(row),
                    grid.shapes().describe(datasets[row]),
                ),
            ),
            (None, None, _) => return Ok(cell_map),
        };
        let dataset = self.stored(&rows.chunk).describe(row).await?;
        Err(Error::Query(format!("in {dataset}, {message}")))
    }
}
