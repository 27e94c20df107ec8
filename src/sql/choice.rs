//! The datasets that a condition chooses, and with an anchor the cells in them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{self, SetExpr};
use futures::TryStreamExt;

use super::engine::{Engine, Params};
use crate::nd::convert::{AttrChange, Position};
use crate::sql::planner::parse_predicate;
use crate::sql::providers::{PointsOptions, PointsTable};
use crate::sql::write::Where;
use crate::table::choose::Chosen;
use crate::table::scan::ColumnSource;
use crate::table::{Location, Selector, Table};
use crate::{Error, Result};

/// A set of positions.
#[derive(Clone, Default)]
struct Bits(Vec<u64>);

impl Bits {
    fn insert(&mut self, position: usize) {
        self.0.resize(self.0.len().max(position / 64 + 1), 0);
        self.0[position / 64] |= 1 << (position % 64);
    }

    fn iter(&self) -> impl Iterator<Item = u64> {
        (0..self.0.len() as u64 * 64).filter(|at| self.0[*at as usize / 64] >> (at % 64) & 1 == 1)
    }
}

/// Whole datasets of one version, in table order.
pub struct Choice {
    table: Table,
    /// Each with all its chunks.
    pub datasets: Vec<Chosen>,
    /// Those of the anchor in any dataset.
    dims: Vec<String>,
    /// By row: for each of `dims`, where a cell matches.
    matches: HashMap<u64, Vec<Bits>>,
}

fn selector(table: &Table, condition: Option<&str>) -> Result<Selector> {
    match condition {
        Some(_) => Where::parse(condition, Engine::new()?.context().state())?.selector(table),
        None => Ok(None),
    }
}

/// What `nd_set_attrs` does. Returns the number of rows.
pub async fn set_attrs(
    table: &mut Table,
    variable: Option<String>,
    changes: Vec<AttrChange>,
    condition: Option<&str>,
) -> Result<u64> {
    table.check_writable()?;
    let selector = selector(&table.latest().await?, condition)?;
    table.set_attrs(variable, changes, selector).await
}

/// What `nd_copy` does. Returns the copy.
pub async fn copy(table: &Table, target: Location, condition: Option<&str>) -> Result<Table> {
    table.copy(target, &selector(table, condition)?).await
}

impl Choice {
    /// `condition` is one on the datasets view, or else on the points view of `anchor`.
    pub async fn new(
        table: Table,
        condition: Option<&str>,
        anchor: Option<String>,
    ) -> Result<Self> {
        let mut choice = Self {
            table: table.clone(),
            datasets: Vec::new(),
            dims: Vec::new(),
            matches: HashMap::new(),
        };
        let rows = match anchor {
            None => table.select_whole(&selector(&table, condition)?).await?,
            Some(anchor) => {
                choice.find_cells(condition, anchor).await?;
                let mut rows: Vec<_> = choice.matches.keys().copied().collect();
                rows.sort_unstable();
                table.with_other_chunks(table.bits_of(&rows)?).await?
            }
        };
        choice.datasets = table.datasets_in(&rows).await?;
        Ok(choice)
    }

    /// The dataset that has `key`, if there is one.
    pub async fn of_key(table: Table, key: String) -> Result<Self> {
        Ok(Self {
            datasets: table.datasets_in(&table.select_key(key).await?).await?,
            table,
            dims: Vec::new(),
            matches: HashMap::new(),
        })
    }

    async fn find_cells(&mut self, condition: Option<&str>, anchor: String) -> Result<()> {
        let options = PointsOptions {
            anchor: Some(anchor),
            ..PointsOptions::default()
        };
        let view = PointsTable::new(self.table.clone(), false, options).await?;
        // `_dataset` comes before the positions.
        let mut columns = Vec::new();
        for column in view.columns() {
            match &column.source {
                ColumnSource::Dataset => {}
                ColumnSource::Index(dim) => self.dims.push(dim.clone()),
                _ => continue,
            }
            columns.push(format!("\"{}\"", column.field.name().replace('"', "\"\"")));
        }
        let engine = Engine::new()?;
        engine.register("points", Arc::new(view))?;
        let all = format!("SELECT {} FROM points", columns.join(", "));
        let mut statement = engine.parse(&all, &Params::new())?.remove(0);
        let condition = condition.map(|text| parse_predicate(text, &engine.context().state()));
        if let Statement::Statement(inner) = &mut statement
            && let ast::Statement::Query(query) = inner.as_mut()
            && let SetExpr::Select(select) = query.body.as_mut()
        {
            select.selection = condition.transpose()?;
        }
        let query = engine.plan(statement).await?;
        if query.changes() {
            return Err(Error::InvalidArgument(
                "a condition must change nothing".into(),
            ));
        }
        let mut cells = query.stream().await?;
        while let Some(batch) = cells.try_next().await? {
            self.note_cells(&batch);
        }
        Ok(())
    }

    fn note_cells(&mut self, cells: &RecordBatch) {
        let column = |at: usize| cells.column(at).as_primitive::<Int64Type>();
        let mut start = 0;
        for same in column(0).values().chunk_by(|a, b| a == b) {
            let none = || vec![Bits::default(); self.dims.len()];
            let matches = self.matches.entry(same[0] as u64).or_insert_with(none);
            for (bits, positions) in matches.iter_mut().zip((1..).map(column)) {
                let positions = positions.slice(start, same.len());
                if positions.null_count() == 0 {
                    (positions.values().iter()).for_each(|at| bits.insert(*at as usize));
                }
            }
            start += same.len();
        }
    }

    /// Where each row of the `index`th dataset lies in it, and along each dimension of the anchor
    /// the positions in the whole dataset at which some cell matches, not yet distinct.
    pub async fn cells(&self, index: usize) -> Result<(Vec<Position>, BTreeMap<String, Vec<u64>>)> {
        let rows = &self.datasets[index].rows;
        let positions = match rows.len() {
            1 => vec![Position::default()],
            _ => self.table.positions_of(rows).await?,
        };
        let mut kept = BTreeMap::<String, Vec<u64>>::new();
        for (row, position) in rows.iter().zip(&positions) {
            let matches = self
                .dims
                .iter()
                .zip(self.matches.get(row).into_iter().flatten());
            for (dim, bits) in matches.filter(|(_, bits)| !bits.0.is_empty()) {
                let start = position.get(dim).map_or(0, |it| it.0);
                let own = kept.entry(dim.clone()).or_default();
                own.extend(bits.iter().map(|at| start + at));
            }
        }
        Ok((positions, kept))
    }
}
