//! Which columns a points view has.

use std::collections::BTreeSet;

use arrow::datatypes::{DataType, Field, FieldRef};

use super::datasets::extra_name;
use super::dimensions::Dimensions;
use super::used_names::UsedNames;
use crate::error::{a_few, did_you_mean, literal, nearest};
use crate::nd::{self, GLOBAL_ATTRS};
use crate::table::Table;
use crate::table::names::KEY;
use crate::table::scan::{ColumnSource, ViewColumn};
use crate::{Error, Result};

/// Lists of dimensions for a message, such as `(time, lat) or (lat)`.
pub(super) fn describe(lists: &[Vec<String>]) -> String {
    let lists: Vec<_> = lists
        .iter()
        .map(|dims| format!("({})", dims.join(", ")))
        .collect();
    lists.join(" or ")
}

/// The anchor that is `given`, or else the first variable whose dimensions hold all others, or
/// lead to them as their instances.
pub(super) fn anchor(
    table: &Table,
    dimensions: &Dimensions,
    given: Option<&String>,
) -> Result<String> {
    let location = table.location();
    if let Some(anchor) = given {
        return match table.field(anchor) {
            Some(field) if nd::is_variable(field) => Ok(anchor.clone()),
            _ => Err(table
                .no_such_variable(anchor)
                .map_message(|it| format!("the anchor {it}"))),
        };
    }
    let variables = table.variables();
    let mut largest = widest(&variables, dimensions, |dims, others| {
        dims.iter().all(|dim| others.contains(dim))
    });
    if largest.len() > 1 {
        largest = widest(&variables, dimensions, |dims, others| {
            let instances = dimensions.reach(others).instances;
            (dims.iter()).all(|dim| others.contains(dim) || instances.contains(&dim.as_str()))
        });
    }
    let candidates = largest
        .iter()
        .map(|(name, dims)| format!("'{name}' ({})", dims.join(", ")));
    match largest.as_slice() {
        [(only, _)] => Ok(String::clone(only)),
        [] => Err(Error::InvalidArgument(format!(
            "{location} has no variable to be the anchor"
        ))),
        _ => Err(Error::InvalidArgument(format!(
            "{location} needs an anchor, as no variable has the dimensions of all others; \
             name one, as in nd_points(uri, {}). The candidates are {}",
            literal(largest[0].0),
            a_few(candidates)
        ))),
    }
}

/// The lists of dimensions that are among no other, each with the first variable that has it.
fn widest<'a>(
    variables: &'a [String],
    dimensions: &'a Dimensions,
    is_among: impl Fn(&[String], &[String]) -> bool,
) -> Vec<(&'a String, &'a Vec<String>)> {
    let mut largest: Vec<(&String, &Vec<String>)> = Vec::new();
    for variable in variables {
        for dims in dimensions.lists(variable) {
            if !largest.iter().any(|(_, others)| is_among(dims, others)) {
                largest.retain(|(_, others)| !is_among(others, dims));
                largest.push((variable, dims));
            }
        }
    }
    largest
}

/// The variables that fit the anchor in some dataset, then the extra columns.
pub(super) fn columns(
    table: &Table,
    dimensions: &Dimensions,
    anchor: &str,
    attrs: &[String],
    used: &UsedNames,
) -> Result<Vec<ViewColumn>> {
    let (stored, grids) = (table.schema(), dimensions.lists(anchor));
    let reaches = dimensions.reaches(anchor);
    let mut columns = Vec::new();
    for field in stored
        .fields()
        .iter()
        .filter(|field| used.has(field.name()) && nd::is_variable(field))
    {
        let fits = dimensions.lists(field.name()).iter().any(|dims| {
            let mut grids = grids.iter().zip(&reaches);
            grids.any(|(grid, reach)| dims.iter().all(|dim| grid.contains(dim) || reach.has(dim)))
        });
        if (fits || field.name() == anchor)
            && let Some(field) = table.elements_field(field.name())
        {
            columns.push(ViewColumn {
                field: field.into(),
                source: ColumnSource::Elements {
                    dims: None,
                    coarse: false,
                    linked: false,
                },
            });
        }
    }

    let mut extras: Vec<(Field, ColumnSource)> = Vec::new();
    if let Some(field) = table.field(GLOBAL_ATTRS) {
        extras.push((
            field.as_ref().clone(),
            ColumnSource::Stored(GLOBAL_ATTRS.into()),
        ));
    }
    if let Some(key) = table.field(KEY) {
        extras.push((
            Field::new("_key", key.data_type().clone(), true),
            ColumnSource::Stored(KEY.into()),
        ));
    }
    extras.push((
        Field::new("_dataset", DataType::Int64, false),
        ColumnSource::Dataset,
    ));
    let mut seen = BTreeSet::new();
    for dim in grids.iter().flatten().filter(|dim| seen.insert(*dim)) {
        let field = Field::new(format!("_index_{dim}"), DataType::Int64, true);
        extras.push((field, ColumnSource::Index(dim.clone())));
    }
    let mut seen = BTreeSet::new();
    for name in attrs.iter().filter(|name| seen.insert(*name)) {
        extras.push(attribute(stored.fields(), name).ok_or_else(|| {
            Error::InvalidArgument(format!(
                "attrs: no variable of {} has the attribute '{name}'; {}",
                table.location(),
                attribute_advice(stored.fields(), name)
            ))
        })?);
    }

    let first_extra = columns.len();
    for (field, source) in extras {
        let is_taken = |name: &str| {
            table
                .field(name)
                .is_some_and(|field| nd::is_variable(field))
                || columns[first_extra..]
                    .iter()
                    .any(|column| column.field.name() == name)
        };
        let name = extra_name(field.name(), is_taken);
        columns.push(ViewColumn {
            field: field.with_name(name).into(),
            source,
        });
    }
    Ok(columns)
}

fn attribute_advice(stored: &[FieldRef], name: &str) -> String {
    let mut known = Vec::new();
    for variable in stored.iter().filter(|field| nd::is_variable(field)) {
        let attrs = nd::attr_fields(variable.data_type());
        known.extend(
            attrs
                .iter()
                .map(|key| format!("{}.{}", variable.name(), key.name())),
        );
    }
    match nearest(name, known.iter().map(String::as_str)).filter(|_| name.contains('.')) {
        Some(meant) => did_you_mean(name, meant, &literal(meant)),
        None => "write it as 'variable.key'".into(),
    }
}

/// Both halves of `variable.key` may hold dots, so each dot is tried.
fn attribute(stored: &[FieldRef], name: &str) -> Option<(Field, ColumnSource)> {
    name.match_indices('.').find_map(|(dot, _)| {
        let (variable, key) = (&name[..dot], &name[dot + 1..]);
        let owner = stored
            .iter()
            .find(|field| field.name() == variable && nd::is_variable(field))?;
        let attrs = nd::attr_fields(owner.data_type());
        let field = Field::new(name, attrs.find(key)?.1.data_type().clone(), true);
        Some((
            field,
            ColumnSource::Attribute {
                variable: variable.into(),
                key: key.into(),
            },
        ))
    })
}
