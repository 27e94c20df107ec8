//! Reads one column of some datasets, and places it on the anchor.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, ListArray, new_empty_array};
use arrow::buffer::NullBuffer;
use arrow::compute::concat;
use arrow::datatypes::{DataType, FieldRef, Fields, Schema};
use futures::try_join;

use super::reader::PointsReader;
use crate::nd::broadcast::{CellMap, DimNames, Grid, Run, Shapes, nan_to_null};
use crate::nd::{self, DIM_NAMES, DIM_SIZES, VALUES};
use crate::sql::physical_plan::formulas::{Elements, Placed};
use crate::table::names::KEY;
use crate::table::reader::{Coding, Items, ListLeaf};
use crate::table::scan::{Chunk, ColumnSource, Misfit, ViewColumn};
use crate::table::schema::with_leaves;
use crate::{Error, Result};

/// Some datasets of a grid, and their stored rows.
pub(super) struct Rows<'a> {
    pub grid: &'a Grid,
    pub datasets: Vec<usize>,
    pub chunk: Chunk,
}

/// A variable of the anchor's shape, of which any cells can be read without the rest.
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
        Grid::new(
            self.shapes(chunk, &self.anchor.variable, &self.anchor.dims)
                .await?,
        )
    }

    /// The shapes of a variable in `chunk`, if they fit its `grid` everywhere.
    pub(crate) async fn fitting(
        &self,
        chunk: &Chunk,
        grid: &Grid,
        column: &ViewColumn,
    ) -> Result<Option<Shapes>> {
        let ColumnSource::Elements { dims, .. } = &column.source else {
            return Ok(None);
        };
        let shapes = self.shapes(chunk, column.field.name(), dims).await?;
        let (datasets, mut fits) = (Vec::from_iter(0..chunk.len()), true);
        let items = |row| 0..shapes.elements(row);
        CellMap::of_variable(grid, &datasets, &shapes, items, |_| fits = false)?;
        Ok(fits.then_some(shapes))
    }

    pub(super) async fn place(&self, column: &ViewColumn, rows: &Rows<'_>) -> Result<Placed> {
        let Rows {
            grid,
            datasets,
            chunk,
        } = rows;
        let per_dataset = |array| (Elements::Plain(array), CellMap::per_dataset(grid, datasets));
        let (elements, cell_map) = match (&column.source, column.stored_field()) {
            (ColumnSource::Elements { dims, coarse }, _) => {
                let (name, data_type) = (column.field.name(), column.field.data_type());
                // A coarse variable is looked up before broadcasting repeats it.
                let coding = if *coarse {
                    Coding::TextOnly
                } else {
                    Coding::WhereStored
                };
                let values = self.list(chunk, name, VALUES, data_type, coding);
                let (values, shapes) = match dims {
                    Some(dims) if dims.len() <= 1 => {
                        let values = values.await?;
                        let shapes = Shapes::of_values(&values, dims)?;
                        (values, shapes)
                    }
                    _ if *name == self.anchor.variable && datasets.len() == grid.datasets() => {
                        (values.await?, grid.shapes().clone())
                    }
                    _ => try_join!(values, self.shapes(chunk, name, dims))?,
                };
                let cell_map = self
                    .cell_map(name, rows, &shapes, values.value_offsets())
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
                let variable = self.read(chunk, field).await?;
                per_dataset(variable.as_struct().column(0).as_struct().column(0).clone())
            }
            (_, Some(field)) => per_dataset(self.read(chunk, field).await?),
            (_, None) => per_dataset(Arc::new(Int64Array::from_iter_values(self.numbers(chunk)))),
        };
        self.placed(elements, cell_map)
    }

    /// `None` if the variable can only be read whole.
    pub(super) async fn croppable(
        &self,
        column: &ViewColumn,
        rows: &Rows<'_>,
    ) -> Result<Option<Croppable>> {
        let (name, chunk) = (column.field.name(), &rows.chunk);
        let (ColumnSource::Elements { dims, .. }, Some(leaf)) =
            (&column.source, self.leaf(chunk, name, VALUES).await?)
        else {
            return Ok(None);
        };
        let (located, shapes) =
            try_join!(leaf.locate(chunk.ranges()), self.shapes(chunk, name, dims))?;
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
        let cell_map = self.cell_map(name, rows, &shapes, &offsets).await?;
        Ok(cell_map.follows_grid().then_some(Croppable {
            leaf,
            cell_map,
            items,
            field: column.field.clone(),
            chunk: chunk.clone(),
        }))
    }

    /// Reads just the cells of `runs`.
    pub(super) async fn place_cropped(&self, variable: &Croppable, runs: &[Run]) -> Result<Placed> {
        let fitting = runs
            .iter()
            .filter(|run| !variable.cell_map.elements(run.dataset()).is_empty());
        let located = fitting.filter_map(|run| {
            let (row, items) = variable.items[run.dataset()].as_ref()?;
            Some(((*row, run), items.part(run.start(), run.len())))
        });
        let (in_rows, parts): (Vec<_>, Vec<_>) = located.unzip();
        let values = match variable.leaf.read_items(&parts).await? {
            Some(values) => values,
            None => self.cropped_by_lance(variable, &in_rows).await?,
        };
        self.placed(Elements::WithNan(values), variable.cell_map.cropped(runs))
    }

    /// The cells of each run, given with the position of its row, cut from the whole row.
    async fn cropped_by_lance(
        &self,
        variable: &Croppable,
        runs: &[(usize, &Run)],
    ) -> Result<ArrayRef> {
        let (name, data_type) = (variable.field.name(), variable.field.data_type());
        let mut parts = vec![new_empty_array(data_type)];
        for runs in runs.chunk_by(|a, b| a.0 == b.0) {
            let row = variable.chunk.slice(runs[0].0, 1);
            let all = self
                .list_by_lance(&row, name, VALUES, data_type)
                .await?
                .value(0);
            parts.extend(
                runs.iter()
                    .map(|(_, run)| all.slice(run.start(), run.len())),
            );
        }
        Ok(concat(
            &parts.iter().map(AsRef::as_ref).collect::<Vec<_>>(),
        )?)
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
        name: &str,
        rows: &Rows<'_>,
        shapes: &Shapes,
        offsets: &[i32],
    ) -> Result<CellMap> {
        let mut misfit = None;
        let items = |row: usize| offsets[row] as usize..offsets[row + 1] as usize;
        let cell_map = CellMap::of_variable(rows.grid, &rows.datasets, shapes, items, |row| {
            misfit.get_or_insert(row);
        });
        let cell_map = cell_map.map_err(|error| error.about(format_args!("variable '{name}'")))?;
        let Some(row) = misfit.filter(|_| self.anchor.misfit == Misfit::Error) else {
            return Ok(cell_map);
        };
        Err(Error::Query(format!(
            "in {}, '{name}' has the dimensions {}, which do not fit the anchor '{}' {}; \
             give the option {{'misfit': 'null'}} to read it as NULL there",
            self.describe(&rows.chunk.slice(row, 1)).await?,
            shapes.describe(row),
            self.anchor.variable,
            rows.grid.shapes().describe(rows.datasets[row]),
        )))
    }

    async fn shapes(
        &self,
        chunk: &Chunk,
        variable: &str,
        dims: &Option<Vec<String>>,
    ) -> Result<Shapes> {
        let names = match dims {
            Some(dims) => DimNames::Fixed(dims.clone()),
            None => DimNames::Stored(
                self.list_by_lance(chunk, variable, DIM_NAMES, &DataType::Null)
                    .await?,
            ),
        };
        let sizes = self
            .list(
                chunk,
                variable,
                DIM_SIZES,
                &DataType::Null,
                Coding::TextOnly,
            )
            .await?;
        Shapes::new(sizes, names)
            .map_err(|error| error.about(format_args!("variable '{variable}'")))
    }

    async fn leaf(&self, chunk: &Chunk, variable: &str, child: &str) -> Result<Option<ListLeaf>> {
        let (table, reads) = (&self.run.scan.table, &self.run.counters.reads);
        table
            .list_leaf(chunk.fragment, variable, child, reads)
            .await
    }

    /// A list child of a variable whose values are of `value_type`; null where it is absent.
    async fn list(
        &self,
        chunk: &Chunk,
        variable: &str,
        child: &str,
        value_type: &DataType,
        coding: Coding,
    ) -> Result<ListArray> {
        if let Some(leaf) = self.leaf(chunk, variable, child).await?
            && let Some(lists) = leaf.read_rows(chunk.ranges(), coding).await?
        {
            return Ok(lists);
        }
        self.list_by_lance(chunk, variable, child, value_type).await
    }

    async fn list_by_lance(
        &self,
        chunk: &Chunk,
        variable: &str,
        child: &str,
        value_type: &DataType,
    ) -> Result<ListArray> {
        let field = nd::variable_field(variable, value_type.clone(), Fields::empty());
        let parent = self
            .read(chunk, with_leaves(&field.into(), &[vec![variable, child]]))
            .await?;
        let (item, offsets, values, nulls) =
            parent.as_struct().column(0).as_list().clone().into_parts();
        let nulls = NullBuffer::union(nulls.as_ref(), parent.nulls());
        Ok(ListArray::try_new(item, offsets, values, nulls)?)
    }

    async fn read(&self, chunk: &Chunk, field: FieldRef) -> Result<ArrayRef> {
        let schema = Arc::new(Schema::new([field]));
        let batch = chunk
            .read(&self.run.scan.table, &schema, &self.run.counters)
            .await?;
        Ok(batch.column(0).clone())
    }

    /// The `_dataset` of each row.
    fn numbers<'a>(&self, chunk: &'a Chunk) -> impl Iterator<Item = i64> + use<'a> {
        let earlier = self.run.scan.table.fragments()[..chunk.fragment].iter();
        let first: u64 = earlier.map(|info| info.rows).sum();
        chunk.rows().map(move |row| (first + row) as i64)
    }

    /// Names the one dataset of `row` for a message.
    async fn describe(&self, row: &Chunk) -> Result<String> {
        let table = &self.run.scan.table;
        let mut text = format!("dataset {}", self.numbers(row).next().unwrap_or_default());
        if let Some(field) = table.field(KEY) {
            let keys = self.read(row, field.clone()).await?;
            if let Some(keys) = keys.as_string_opt::<i32>().filter(|keys| keys.is_valid(0)) {
                text += &format!(" ('{}')", keys.value(0));
            }
        }
        Ok(format!("{text} of {}", table.location()))
    }
}
