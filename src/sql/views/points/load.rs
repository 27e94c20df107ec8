//! Reads the columns of some datasets, cheap conditions first, and places them on the anchor.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, ListArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{DataType, FieldRef, Fields, Schema};
use datafusion::execution::memory_pool::MemoryReservation;
use futures::future::try_join_all;

use super::PointsReader;
use crate::nd::broadcast::{
    DimNames, ElementMask, Grid, Layout, Run, Segment, Shapes, gather, nan_to_null, positions,
};
use crate::nd::{self, DIM_NAMES, DIM_SIZES, VALUES};
use crate::table::names::KEY;
use crate::table::scan::{Chunk, Misfit, Source, ViewColumn, narrow};
use crate::{Error, Result};

/// The flat elements of a column, before they are broadcast.
pub(super) enum Elements {
    /// A variable's, in which NaN is missing.
    Values(ArrayRef),
    /// One per dataset.
    PerDataset(ArrayRef),
    /// 0, 1, 2 and so on, up to this many.
    Counting(usize),
}

impl Elements {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Values(array) | Self::PerDataset(array) => array.len(),
            Self::Counting(len) => *len,
        }
    }

    pub(super) fn gather(&self, segments: &[Segment]) -> Result<ArrayRef> {
        match self {
            Self::Values(array) => Ok(nan_to_null(gather(array, segments)?)),
            Self::PerDataset(array) => gather(array, segments),
            Self::Counting(_) => Ok(Arc::new(positions(segments))),
        }
    }

    fn bytes(&self) -> usize {
        match self {
            Self::Values(array) | Self::PerDataset(array) => array.get_array_memory_size(),
            Self::Counting(_) => 0,
        }
    }
}

/// The outcome of a condition on the elements of one column.
struct Outcome {
    column: usize,
    passes: BooleanBuffer,
    absent_passes: bool,
}

/// Some datasets, with all the columns of a scan in memory.
pub(in crate::sql::views) struct Loaded {
    pub grid: Grid,
    /// The datasets of the grid that may have a matching cell.
    pub datasets: Vec<usize>,
    /// In the order of [`PointsReader::columns`].
    columns: Vec<(Elements, Layout)>,
    outcomes: Vec<Outcome>,
    memory: MemoryReservation,
}

impl Loaded {
    pub(in crate::sql::views) fn layout(&self, column: usize) -> &Layout {
        &self.columns[column].1
    }

    /// A column's value in each cell of `runs`.
    pub(in crate::sql::views) fn column(&self, column: usize, runs: &[Run]) -> Result<ArrayRef> {
        let (elements, layout) = &self.columns[column];
        elements.gather(&layout.segments(&self.grid, runs))
    }

    /// The same, but NaN in a variable stays NaN.
    pub(in crate::sql::views) fn column_with_nan(
        &self,
        column: usize,
        runs: &[Run],
    ) -> Result<ArrayRef> {
        match &self.columns[column] {
            (Elements::Values(values), layout) => {
                gather(values, &layout.segments(&self.grid, runs))
            }
            _ => self.column(column, runs),
        }
    }

    pub(super) fn masks(&self) -> Vec<ElementMask<'_>> {
        self.outcomes
            .iter()
            .map(|outcome| outcome.mask(&self.columns))
            .collect()
    }
}

impl Outcome {
    fn mask<'a>(&'a self, columns: &'a [(Elements, Layout)]) -> ElementMask<'a> {
        ElementMask {
            layout: &columns[self.column].1,
            passes: &self.passes,
            absent_passes: self.absent_passes,
        }
    }
}

impl PointsReader {
    /// Reads the datasets of `chunk` stage by stage. Each stage reads only those in which the
    /// conditions so far leave a cell. `None` if none is left.
    pub(super) async fn load(&self, chunk: Chunk) -> Result<Option<Loaded>> {
        let anchor = self.read(&chunk, self.anchor_dims()).await?;
        let grid = Grid::new(shapes(&anchor, &self.anchor.dims)?)?;
        let mut loaded = Loaded {
            datasets: (0..grid.datasets())
                .filter(|dataset| grid.cells(*dataset) > 0)
                .collect(),
            grid,
            columns: Vec::new(),
            outcomes: Vec::new(),
            memory: self.run.reserve(anchor.get_array_memory_size())?,
        };
        for &end in &self.stage_ends {
            let stage = loaded.columns.len()..end;
            if loaded.datasets.is_empty() || stage.is_empty() {
                continue;
            }
            let mut wanted = vec![false; chunk.len()];
            loaded
                .datasets
                .iter()
                .for_each(|dataset| wanted[*dataset] = true);
            let rows = chunk.keep(&wanted.into())?;
            let columns = self.columns[stage.clone()].iter();
            let columns =
                try_join_all(columns.map(|column| self.place(column, &rows, &loaded))).await?;
            loaded
                .memory
                .try_grow(columns.iter().map(|(elements, _)| elements.bytes()).sum())?;
            loaded.columns.extend(columns);

            let conditions = self.run.filter.cells.on_elements.iter().zip(&self.tested);
            for ((view, condition), &column) in
                conditions.filter(|(_, index)| stage.contains(index))
            {
                let (elements, layout) = &loaded.columns[column];
                let is_absent = |dataset: &usize| layout.elements(*dataset).is_empty();
                let outcome = Outcome {
                    column,
                    passes: condition.evaluate(elements)?,
                    absent_passes: loaded.datasets.iter().any(is_absent)
                        && condition.evaluate_null(view)?,
                };
                let mask = outcome.mask(&loaded.columns);
                loaded.datasets.retain(|dataset| mask.any(*dataset));
                // A condition that every element passes need not be looked at for each cell.
                let all_pass = outcome.passes.count_set_bits() == outcome.passes.len();
                if !all_pass || loaded.datasets.iter().any(is_absent) {
                    loaded.outcomes.push(outcome);
                }
            }
        }
        self.run.matched.add(loaded.datasets.len());
        Ok((!loaded.datasets.is_empty()).then_some(loaded))
    }

    /// The leaves that give the anchor's shape.
    pub(super) fn anchor_dims(&self) -> FieldRef {
        let name = self.anchor.variable.as_str();
        let mut paths = vec![vec![name, DIM_SIZES]];
        paths.extend(self.anchor.dims.is_none().then(|| vec![name, DIM_NAMES]));
        narrow(
            &nd::variable_field(name, DataType::Null, Fields::empty()).into(),
            &paths,
        )
    }

    async fn read(&self, rows: &Chunk, field: FieldRef) -> Result<ArrayRef> {
        let schema = Arc::new(Schema::new([field]));
        let batch = rows
            .read(&self.run.scan.table, &schema, &self.run.counters)
            .await?;
        Ok(batch.column(0).clone())
    }

    /// Reads `column` for `rows`, which are the datasets that `loaded` has left.
    async fn place(
        &self,
        column: &ViewColumn,
        rows: &Chunk,
        loaded: &Loaded,
    ) -> Result<(Elements, Layout)> {
        let (grid, datasets) = (&loaded.grid, loaded.datasets.as_slice());
        let per_dataset = |array| {
            (
                Elements::PerDataset(array),
                Layout::per_dataset(grid, datasets),
            )
        };
        let Some(field) = column.stored_field() else {
            if let Source::Index(dim) = &column.source {
                let (layout, len) = Layout::along(grid, datasets, dim);
                return Ok((Elements::Counting(len), layout));
            }
            let first = self.first_row(rows.fragment);
            let numbers = rows.rows().map(|row| (first + row) as i64);
            return Ok(per_dataset(Arc::new(Int64Array::from_iter_values(numbers))));
        };
        let stored = self.read(rows, field).await?;
        match &column.source {
            Source::Elements { dims, .. } => {
                let (values, own) = (list(&stored, VALUES)?, shapes(&stored, dims)?);
                let mut misfit = None;
                let layout =
                    Layout::of_variable(grid, datasets, &own, values.value_offsets(), |row| {
                        misfit.get_or_insert(row);
                    });
                let name = column.field.name();
                let layout =
                    layout.map_err(|error| error.about(format_args!("variable '{name}'")))?;
                if let Some(row) = misfit.filter(|_| self.anchor.misfit == Misfit::Error) {
                    return Err(Error::Query(format!(
                        "in {}, '{name}' has the dimensions {}, which do not fit the anchor '{}' \
                         {}; give the option {{'misfit': 'null'}} to read it as NULL there",
                        self.describe(rows, row).await?,
                        own.describe(row),
                        self.anchor.variable,
                        grid.shapes().describe(datasets[row]),
                    )));
                }
                Ok((Elements::Values(values.values().clone()), layout))
            }
            Source::Attribute { .. } => {
                let attrs = stored.as_struct().column(0).as_struct();
                Ok(per_dataset(attrs.column(0).clone()))
            }
            _ => Ok(per_dataset(stored)),
        }
    }

    /// The `_dataset` of the first row of a fragment.
    fn first_row(&self, fragment: usize) -> u64 {
        self.run.scan.table.fragments()[..fragment]
            .iter()
            .map(|info| info.rows)
            .sum()
    }

    /// Names the `index`th dataset of `rows` for a message.
    async fn describe(&self, rows: &Chunk, index: usize) -> Result<String> {
        let table = &self.run.scan.table;
        let number = self.first_row(rows.fragment) + rows.rows().nth(index).unwrap_or_default();
        let mut text = format!("dataset {number}");
        if let Some((_, field)) = table.schema().fields().find(KEY) {
            let keys = self.read(rows, field.clone()).await?;
            if let Some(keys) = keys
                .as_string_opt::<i32>()
                .filter(|keys| keys.is_valid(index))
            {
                text += &format!(" ('{}')", keys.value(index));
            }
        }
        Ok(format!("{text} of {}", table.location()))
    }
}

/// A list child of a variable, null where the variable is absent.
fn list(variable: &ArrayRef, name: &str) -> Result<ListArray> {
    let child = variable
        .as_struct_opt()
        .and_then(|children| children.column_by_name(name));
    let child = child.and_then(|child| child.as_list_opt::<i32>());
    let child = child.ok_or_else(|| Error::Format(format!("a variable has no list '{name}'")))?;
    if child.nulls() == variable.nulls() {
        return Ok(child.clone());
    }
    let (item, offsets, values, nulls) = child.clone().into_parts();
    let nulls = NullBuffer::union(nulls.as_ref(), variable.nulls());
    Ok(ListArray::try_new(item, offsets, values, nulls)?)
}

fn shapes(variable: &ArrayRef, dims: &Option<Vec<String>>) -> Result<Shapes> {
    let names = match dims {
        Some(dims) => DimNames::Fixed(dims.clone()),
        None => DimNames::Stored(list(variable, DIM_NAMES)?),
    };
    Shapes::new(list(variable, DIM_SIZES)?, names)
}
