//! `nd_sample`

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, TimeUnit};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Column;
use datafusion::datasource::ViewTable;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, cast};

use super::arguments::Arguments;
use super::definition::Definition;
use super::options::Amount;
use super::table_request::TableRequest;
use crate::error::{a_few, literal};
use crate::sql::help::Help;
use crate::sql::planner::{plan_query, planning_state};
use crate::sql::providers::Dimensions;
use crate::sql::scalar::SampleFunction;
use crate::table::Table;
use crate::table::sample::{Coordinate, Sampling, Scale};
use crate::{Error, Result, nd};

pub(crate) const NAME: &str = "nd_sample";

pub(super) const DEFINITION: Definition = Definition {
    help: Help {
        name: NAME,
        syntax: "nd_sample(uri, variable, query[, options])",
        description: "The rows of the query, each with the variable at the nearest cell of its \
                      grid. The query names its columns after the variable's one-dimensional \
                      coordinates. Longitudes wrap. Options: tolerance (a struct by coordinate, \
                      beyond which the value is NULL), version, tag, as_of, storage.",
        example: "SELECT * FROM nd_sample('model.lance', 'sst', \
                  $$ SELECT TIMESTAMP '2020-07-01' AS time, 40.2 AS lat, -60.1 AS lon $$, \
                  {'tolerance': {'time': INTERVAL '1 day'}})",
    },
    call,
};

fn call(mut arguments: Arguments, session: &dyn Session) -> Result<Arc<dyn TableProvider>> {
    let uri = arguments.text("uri")?;
    let variable = arguments.text("variable")?;
    let query = arguments.text("query")?;
    let mut options = arguments.options()?;
    let request = TableRequest::by_path_or_name(uri, &mut options, session)?;
    let tolerances = options.amounts("tolerance")?;
    options.finish()?;

    let state = planning_state(session)?;
    let plan = request.runtime().block_on(async move {
        let (table, follows) = request.open().await?;
        if !table.field(&variable).is_some_and(|it| nd::is_variable(it)) {
            return Err(table.no_such_variable(&variable).about(NAME));
        }
        let dimensions = Dimensions::of(&table).await?;
        let points = plan_query(NAME, state, query).await?;
        let grid = Grid {
            table: &table,
            dimensions: &dimensions,
            variable: &variable,
        };
        let (coordinates, arguments) = grid
            .bind(&points, tolerances)
            .map_err(|it| it.about(NAME))?;
        let sampling = Sampling {
            variable: variable.clone(),
            coordinates,
        };
        let value = SampleFunction::udf(table, follows, sampling)?.call(arguments);
        let columns = points.schema().columns().into_iter().map(Expr::Column);
        let columns = columns.chain([value.alias(variable)]);
        Ok(LogicalPlanBuilder::new(points).project(columns)?.build()?)
    })?;
    Ok(Arc::new(ViewTable::new(plan, None)))
}

/// The variable that is sampled.
struct Grid<'a> {
    table: &'a Table,
    dimensions: &'a Dimensions,
    variable: &'a str,
}

impl Grid<'_> {
    /// The coordinates that `points` has, and the argument for each.
    fn bind(
        &self,
        points: &LogicalPlan,
        mut tolerances: BTreeMap<String, Amount>,
    ) -> Result<(Vec<Coordinate>, Vec<Expr>)> {
        let (schema, variable) = (points.schema(), self.variable);
        if schema.has_column_with_unqualified_name(variable) {
            return Err(Error::InvalidArgument(format!(
                "the query has a column '{variable}' already; give it another name with AS"
            )));
        }
        let (mut coordinates, mut arguments) = (Vec::new(), Vec::new());
        for (name, is_scalar) in self.named(points)? {
            let (qualifier, field) = schema.qualified_field_with_unqualified_name(name)?;
            let stored = self.table.elements_field(name);
            let stored = stored.map_or(DataType::Null, |it| it.data_type().clone());
            let column = Expr::Column(Column::from((qualifier, field)));
            let scale = Scale::of(&stored);
            let argument = scale.and_then(|scale| argument(column, field.data_type(), scale));
            let (Some(scale), Some(argument)) = (scale, argument) else {
                let is_time = [scale, Scale::of(field.data_type())].contains(&Some(Scale::Time));
                if is_scalar && !is_time && !tolerances.contains_key(name) {
                    continue;
                }
                return Err(Error::InvalidArgument(format!(
                    "the column '{name}' is {}, but that coordinate of '{variable}' is {stored}",
                    field.data_type()
                )));
            };
            let tolerance = tolerances.remove(name).map(|it| tolerance(name, it, scale));
            coordinates.push(Coordinate {
                name: name.into(),
                is_doubtful: is_scalar && tolerance.is_none() && scale != Scale::Time,
                tolerance: tolerance.transpose()?,
            });
            arguments.push(argument);
        }
        if coordinates.is_empty() {
            return Err(Error::InvalidArgument(format!(
                "no column of the query is named after a one-dimensional coordinate of \
                 '{variable}'; {}",
                self.choices()
            )));
        } else if let Some(unknown) = tolerances.keys().next() {
            return Err(Error::InvalidOption(format!(
                "tolerance: '{unknown}' is not among the coordinates of '{variable}' that the \
                 query has, which are {}",
                a_few(coordinates.iter().map(|it| literal(&it.name)))
            )));
        }
        Ok((coordinates, arguments))
    }

    /// The dimension of the variable along which `name` lies in some dataset.
    fn dimension_of(&self, name: &str) -> Option<&String> {
        let own = self.dimensions.lists(self.variable);
        let mut lists = self.dimensions.lists(name).iter();
        lists.find_map(|dims| match &dims[..] {
            [only] if own.iter().any(|it| it.contains(only)) => Some(only),
            _ => None,
        })
    }

    /// The columns of `points` that may be coordinates, each with whether it is a scalar one.
    fn named<'p>(&self, points: &'p LogicalPlan) -> Result<Vec<(&'p str, bool)>> {
        let names: Vec<_> = points
            .schema()
            .fields()
            .iter()
            .map(|it| it.name())
            .collect();
        let (mut named, mut taken) = (Vec::new(), BTreeMap::new());
        for &name in &names {
            match self.dimension_of(name) {
                None if self.dimensions.lists(name).contains(&Vec::new()) => {
                    named.push((name.as_str(), true));
                }
                None => {}
                // A dimension's own coordinate goes before any other.
                Some(dim)
                    if dim != name && names.contains(&dim) && self.dimension_of(dim).is_some() => {}
                Some(dim) => {
                    if let Some(other) = taken.insert(dim, name).filter(|it| *it != name) {
                        return Err(Error::InvalidArgument(format!(
                            "'{other}' and '{name}' both lie along '{dim}', so they span no grid; \
                             rename one in the query, or join by nd_distance"
                        )));
                    }
                    named.push((name.as_str(), false));
                }
            }
        }
        Ok(named)
    }

    fn choices(&self) -> String {
        let variables = self.table.variables();
        let along = variables.iter().filter(|it| *it != self.variable);
        let along: Vec<_> = along.filter(|it| self.dimension_of(it).is_some()).collect();
        match along.is_empty() {
            true => "it has none".into(),
            false => format!("it has {}", a_few(along.into_iter().map(|it| literal(it)))),
        }
    }
}

/// `column` as the sampler takes it for a coordinate on this scale.
fn argument(column: Expr, own: &DataType, scale: Scale) -> Option<Expr> {
    let wanted = match (scale, Scale::of(own)) {
        (Scale::Time, _) if matches!(own, DataType::Timestamp(..)) => return Some(column),
        (Scale::Duration, _) if matches!(own, DataType::Duration(_)) => return Some(column),
        (Scale::Time, Some(Scale::Text)) => DataType::Timestamp(TimeUnit::Microsecond, None),
        (_, given) if given != Some(scale) && !own.is_null() => return None,
        (Scale::Number, _) => DataType::Float64,
        (Scale::Time, _) => DataType::Timestamp(TimeUnit::Microsecond, None),
        (Scale::Duration, _) => DataType::Duration(TimeUnit::Microsecond),
        (Scale::Text, _) => DataType::Utf8,
    };
    Some(cast(column, wanted))
}

fn tolerance(name: &str, amount: Amount, scale: Scale) -> Result<f64> {
    let wanted = match (scale, amount) {
        (Scale::Number, Amount::Number(number)) => return Ok(number.min(f64::MAX)),
        (Scale::Time | Scale::Duration, Amount::Span(span)) => {
            return Ok(span.as_nanos() as f64 / 1e3);
        }
        (Scale::Number, _) => "takes a number",
        (Scale::Time | Scale::Duration, _) => "takes an interval, such as INTERVAL '1 day'",
        (Scale::Text, _) => "is text, which is matched exactly",
    };
    Err(Error::InvalidOption(format!(
        "tolerance: '{name}' {wanted}"
    )))
}
