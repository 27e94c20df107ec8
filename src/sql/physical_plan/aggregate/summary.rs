//! Answers counts and extents from stats and shapes, without reading values.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, Int64Array, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter;
use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::ScalarValue;
use datafusion::functions_aggregate::count::Count;
use datafusion::functions_aggregate::min_max::{Max, Min};
use datafusion::physical_expr::expressions::Column;
use futures::TryStreamExt;
use tokio::sync::OnceCell;

use super::aggregation::{Aggregation, Call};
use crate::Result;
use crate::nd::broadcast::Grid;
use crate::nd::{batch_of, value_type};
use crate::sql::corrections::beneath_comparable;
use crate::sql::physical_plan::formulas::is_coarse;
use crate::sql::physical_plan::points::PointsReader;
use crate::table::reader::first_rows;
use crate::table::scan::{Chunk, ColumnSource, RowRange, ViewColumn};

/// The most datasets whose shapes are held at once.
const CHUNK_ROWS: usize = 1 << 16;

enum Fact<'a> {
    Cells,
    Values(&'a ViewColumn),
    Extreme(&'a ViewColumn),
}

/// An aggregation without keys, of whole datasets, whose functions are all facts.
pub(super) struct Summary<'a> {
    reader: &'a PointsReader,
    aggregation: &'a Aggregation,
    facts: Vec<Fact<'a>>,
}

/// Some datasets, whose anchors' shapes are read when they are first needed.
struct Datasets {
    chunk: Chunk,
    grid: OnceCell<Grid>,
    /// By variable: the datasets whose cells have all its elements. `None` if it misfits somewhere.
    shown: Vec<(String, Option<BooleanBuffer>)>,
}

impl<'a> Summary<'a> {
    pub(super) fn of(reader: &'a PointsReader, aggregation: &'a Aggregation) -> Option<Self> {
        let fact = |call: &Call| {
            let ([argument], None) = (&call.arguments[..], &call.filter) else {
                return None;
            };
            if call.counts_rows() {
                return Some(Fact::Cells);
            }
            let column = beneath_comparable(argument).downcast_ref::<Column>()?;
            let column = &reader.run.scan.columns[column.index()];
            match column.source {
                _ if column.is_linked() => None,
                ColumnSource::Elements { .. } if call.is::<Min>() || call.is::<Max>() => {
                    Some(Fact::Extreme(column))
                }
                _ => (call.is::<Count>() && !is_coarse(column)).then_some(Fact::Values(column)),
            }
        };
        let facts = aggregation.calls.iter().map(fact).collect::<Option<_>>()?;
        (aggregation.keys.is_empty() && reader.takes_whole_datasets()).then_some(Self {
            reader,
            aggregation,
            facts,
        })
    }

    /// The states of `range`, or `None` if they take its values.
    ///
    /// Values are counted by fragment, and those of a fragment go to the range with its first row.
    /// So that all its ranges agree, whether they have states then depends on the whole fragment.
    pub(super) async fn states(&self, range: &RowRange) -> Result<Option<RecordBatch>> {
        let (run, is_first) = (&self.reader.run, range.rows.start == 0);
        let by_fragment = self.facts.iter().any(|it| matches!(it, Fact::Values(_)));
        let info = run.scan.table.fragments()[range.fragment];
        let is_whole = info.deleted == 0 && run.scan.filters.is_empty();
        if by_fragment && !is_whole {
            return Ok(None);
        }
        let mut range = range.clone();
        if by_fragment {
            range.rows = 0..info.rows;
        }
        let chunks = run.candidates(
            vec![range.clone()],
            Schema::empty().into(),
            CHUNK_ROWS,
            None,
        );
        let mut parts: Vec<_> = chunks.map_ok(Datasets::new).try_collect().await?;
        let is_whole = is_whole && range.rows == (0..info.rows);

        let mut columns = Vec::new();
        for (fact, call) in self.facts.iter().zip(&self.aggregation.calls) {
            let count = |count: u64| Arc::new(Int64Array::from(vec![count as i64])) as ArrayRef;
            let state = match fact {
                Fact::Cells => Some(count(self.cells(&parts, is_whole).await?)),
                Fact::Values(variable) => self.values(&parts, variable).await?.map(count),
                Fact::Extreme(variable) => self.extreme(&mut parts, variable, call).await?,
            };
            let Some(state) = state else {
                return Ok(None);
            };
            columns.push(state);
        }
        let states = batch_of(self.aggregation.schema.clone(), columns, 1)?;
        Ok(Some(states.slice(0, usize::from(is_first || !by_fragment))))
    }

    async fn grid<'b>(&self, part: &'b Datasets) -> Result<&'b Grid> {
        let read = || self.reader.grid(&part.chunk);
        part.grid.get_or_try_init(read).await
    }

    async fn cells(&self, parts: &[Datasets], is_whole: bool) -> Result<u64> {
        let (run, anchor) = (&self.reader.run, &self.reader.anchor.variable);
        if let Some(first) = parts.first().filter(|_| is_whole) {
            let counts =
                (run.scan.table).value_counts(first.chunk.fragment, anchor, &run.counters.reads);
            if let Some(counts) = counts.await? {
                return Ok(counts.all);
            }
        }
        let mut cells = 0;
        for part in parts {
            let grid = self.grid(part).await?;
            cells += (0..grid.datasets())
                .map(|it| grid.cells(it) as u64)
                .sum::<u64>();
        }
        Ok(cells)
    }

    /// `parts` make up a fragment. `None` unless each element of `variable` is in exactly one cell.
    async fn values(&self, parts: &[Datasets], variable: &ViewColumn) -> Result<Option<u64>> {
        let (run, name) = (&self.reader.run, variable.field.name());
        let Some(first) = parts.first() else {
            return Ok(Some(0));
        };
        let counts = (run.scan.table).value_counts(first.chunk.fragment, name, &run.counters.reads);
        let Some(counts) = counts.await? else {
            return Ok(None);
        };
        for part in parts
            .iter()
            .filter(|_| *name != self.reader.anchor.variable)
        {
            let grid = self.grid(part).await?;
            let Some(shapes) = self.reader.fitting(&part.chunk, grid, variable).await? else {
                return Ok(None);
            };
            let mut present = (0..grid.datasets()).filter(|row| shapes.is_present(*row));
            if present.any(|row| shapes.elements(row) != grid.cells(row)) {
                return Ok(None);
            }
        }
        Ok(Some(counts.all - counts.missing))
    }

    async fn extreme(
        &self,
        parts: &mut [Datasets],
        variable: &ViewColumn,
        call: &Call,
    ) -> Result<Option<ArrayRef>> {
        let (run, field) = (&self.reader.run, &variable.field);
        let mut extreme = call.function.create_accumulator()?;
        for part in parts {
            let bounds = part.chunk.bounds(&run.scan.table, field, &run.counters);
            let Some(bounds) = bounds.await? else {
                return Ok(None);
            };
            let Some(mut shown) = self.shown(part, variable).await? else {
                return Ok(None);
            };
            if let Some(present) = bounds.nulls() {
                shown = &shown & present.inner();
            }
            let bounds = bounds.column(usize::from(call.is::<Max>()));
            extreme.update_batch(&[filter(bounds, &BooleanArray::from(shown))?])?;
        }
        let mut value = extreme.evaluate()?;
        // Stats do not tell the sign of a zero. That matters unless the session has only one.
        let is_zero = |value: &ScalarValue| {
            let wide = value.cast_to(&DataType::Float64);
            matches!(wide, Ok(ScalarValue::Float64(Some(0.0))))
        };
        if field.data_type().is_floating() && is_zero(&value) {
            if call.arguments[0].is::<Column>() {
                return Ok(None);
            }
            value = ScalarValue::new_zero(field.data_type())?;
        }
        Ok(Some(value.to_array()?))
    }

    async fn shown(
        &self,
        part: &mut Datasets,
        variable: &ViewColumn,
    ) -> Result<Option<BooleanBuffer>> {
        let name = variable.field.name();
        if *name == self.reader.anchor.variable {
            return Ok(Some(BooleanBuffer::new_set(part.chunk.len())));
        } else if let Some((_, known)) = part.shown.iter().find(|it| it.0 == *name) {
            return Ok(known.clone());
        }
        let shown = match self.is_everywhere(&part.chunk, variable).await? {
            true => Some(BooleanBuffer::new_set(part.chunk.len())),
            false => {
                let grid = self.grid(part).await?;
                let fitting = self.reader.fitting(&part.chunk, grid, variable).await?;
                let has_cells = |row| grid.cells(row) > 0;
                fitting.map(|_| BooleanBuffer::collect_bool(grid.datasets(), has_cells))
            }
        };
        part.shown.push((name.clone(), shown.clone()));
        Ok(shown)
    }

    /// Whether stats and counts prove that the anchor has a cell in each dataset of the fragment,
    /// and `variable` at most one element, which fits any shape.
    async fn is_everywhere(&self, chunk: &Chunk, variable: &ViewColumn) -> Result<bool> {
        let (run, fragment) = (&self.reader.run, chunk.fragment);
        let (table, counters) = (&run.scan.table, &run.counters);
        let all = Chunk::new(fragment, first_rows(table.fragments()[fragment].rows));
        let with_values = async |values: &Field| {
            let bounds = all.bounds(table, values, counters).await?;
            Result::<_>::Ok(bounds.map(|it| it.len() - it.column(0).null_count()))
        };
        let counts = table.value_counts(fragment, variable.field.name(), &counters.reads);
        let elements = counts.await?.map(|counts| counts.all as usize);
        if elements.is_none() || elements != with_values(&variable.field).await? {
            return Ok(false);
        }
        let anchor = &self.reader.anchor.variable;
        let stored = table
            .field(anchor)
            .and_then(|it| value_type(it.data_type()));
        let Some(anchor) = stored.map(|values| Field::new(anchor, values.clone(), true)) else {
            return Ok(false);
        };
        Ok(with_values(&anchor).await? == Some(all.len()))
    }
}

impl Datasets {
    fn new(chunk: Chunk) -> Self {
        Self {
            chunk,
            grid: OnceCell::new(),
            shown: Vec::new(),
        }
    }
}
