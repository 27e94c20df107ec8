//! A name that is no column, but something else that the table has.

use arrow::datatypes::{DataType, Fields};
use datafusion::logical_expr::LogicalPlan;

use super::outline::Outline;
use super::tables::scanned;
use crate::error::{UnknownColumn, identifier, literal};
use crate::nd::{self, ATTRS, GLOBAL_ATTRS};
use crate::sql::providers::{DatasetsTable, PointsTable};
use crate::table::{Location, Table};

/// `None` if the names of the columns say all that there is to say. `scopes` are the rows of each
/// `SELECT`.
pub(super) fn unknown_column(
    unknown: &UnknownColumn,
    scopes: &[LogicalPlan],
    outline: &Outline,
) -> Option<String> {
    let name = unknown.path[0].as_str();
    let views: Vec<_> = scopes.iter().flat_map(scanned).map(|it| it.1).collect();
    let mut points = views
        .iter()
        .filter_map(|it| it.downcast_ref::<PointsTable>());
    let misfit = points.find_map(|view| {
        let variables = view.table().variables();
        let other_case = || variables.iter().find(|it| it.eq_ignore_ascii_case(name));
        let variable = variables
            .iter()
            .find(|it| *it == name)
            .or_else(other_case)?;
        view.why_not_a_column(variable)
    });
    if misfit.is_some()
        || unknown
            .nearest()
            .is_some_and(|it| it.eq_ignore_ascii_case(name))
    {
        return misfit;
    }
    let in_tables = views.iter().find_map(|view| {
        let (table, is_points) = match view.downcast_ref::<DatasetsTable>() {
            Some(datasets) => (datasets.table(), false),
            None => (view.downcast_ref::<PointsTable>()?.table(), true),
        };
        let index = format!("_index_{name}");
        let dimension = || {
            let (_, column) = view
                .schema()
                .fields()
                .find(&index)
                .map(|(at, it)| (at, it.clone()))?;
            Some(format!(
                "it is a dimension, and {} is the position along it",
                identifier(column.name())
            ))
        };
        global_attribute(table, &unknown.path)
            .or_else(dimension)
            .or_else(|| variable_attribute(table, name, is_points))
    });
    // It may be a URL with credentials.
    let name = &Location::new(name).to_string();
    let as_text = || {
        let or_column = unknown
            .nearest()
            .map(|it| format!(", or did you mean {}?", identifier(it)));
        outline.double_quoted.contains(&unknown.path[0]).then(|| {
            format!(
                "double quotes are for names. For text write {}{}",
                literal(name),
                or_column.unwrap_or_default()
            )
        })
    };
    let advice = in_tables.or_else(as_text)?;
    Some(format!("there is no column {}; {advice}", identifier(name)))
}

fn key_among<'a>(attributes: &'a Fields, name: &str) -> Option<&'a String> {
    let keys = || attributes.iter().map(|field| field.name());
    let other_case = || keys().find(|key| key.eq_ignore_ascii_case(name));
    keys().find(|key| *key == name).or_else(other_case)
}

/// `title`, or `attrs.title` as in xarray.
fn global_attribute(table: &Table, path: &[String]) -> Option<String> {
    let DataType::Struct(attributes) = table.field(GLOBAL_ATTRS)?.data_type() else {
        return None;
    };
    let key = identifier(key_among(attributes, path.last()?)?);
    let is_meant = path.len() == 1 || path[0].contains(ATTRS);
    is_meant.then(|| format!("for the global attribute write {GLOBAL_ATTRS}.{key}"))
}

fn variable_attribute(table: &Table, name: &str, is_points: bool) -> Option<String> {
    table.variables().iter().find_map(|variable| {
        let attributes = nd::attr_fields(table.field(variable)?.data_type());
        let key = key_among(&attributes, name)?;
        let written = match is_points {
            true => attribute_in_points(variable, key),
            false => format!("write {}.{ATTRS}.{}", identifier(variable), identifier(key)),
        };
        Some(format!(
            "it is an attribute of variables. For that of {variable}, {written}"
        ))
    })
}

pub(super) fn attribute_in_points(variable: &str, key: &str) -> String {
    let column = format!("{variable}.{key}");
    format!(
        "give nd_points the option {{'attrs': [{}]}} and select {}",
        literal(&column),
        identifier(&column)
    )
}
