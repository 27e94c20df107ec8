//! A field that a struct does not have.

use arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::logical_expr::{Expr, ExprSchemable};

use super::columns::attribute_in_points;
use crate::error::{a_few, did_you_mean, identifier, literal, nearest};
use crate::nd::{self, ATTRS, VALUES};
use crate::table::predicate::GET_FIELD;

/// What `expr` takes fields of, and their names from the outside in.
pub(super) fn field_path(expr: &Expr) -> (&Expr, Vec<&str>) {
    fn key(key: &Expr) -> Option<&str> {
        key.as_literal()?.try_as_str()?
    }
    if let Expr::ScalarFunction(call) = expr
        && call.name() == GET_FIELD
        && let Some((parent, keys)) = call.args.split_first()
        && let Some(keys) = keys.iter().map(key).collect::<Option<Vec<_>>>()
    {
        let (root, outer) = field_path(parent);
        return (root, [outer, keys].concat());
    }
    (expr, Vec::new())
}

/// A column and its fields as SQL. Of anything but a column, only the outline is given.
pub(super) fn written(root: &Expr, keys: &[&str]) -> String {
    let root = match root {
        Expr::Column(column) => column.name.as_str(),
        other => {
            let function = match other {
                Expr::ScalarFunction(call) => call.name(),
                _ => "",
            };
            let start = format!("{function}(…)");
            return keys
                .iter()
                .fold(start, |sql, key| format!("{sql}[{}]", literal(key)));
        }
    };
    let parts: Vec<_> = [&[root], keys]
        .concat()
        .into_iter()
        .map(identifier)
        .collect();
    parts.join(".")
}

pub(super) fn unknown_field(expr: &Expr, schema: &DFSchema) -> Option<String> {
    let (root, keys) = field_path(expr);
    keys.first()?;
    let mut data_type = root.get_type(schema).ok()?;
    for (depth, key) in keys.iter().enumerate() {
        let parent = written(root, &keys[..depth]);
        let fields = match &data_type {
            DataType::Struct(fields) => fields,
            other if other.is_nested() || other.is_null() => return None,
            other => return Some(not_a_struct(&parent, other, &keys[depth..])),
        };
        let Some((_, field)) = fields.find(key) else {
            let names = || fields.iter().map(|field| field.name().as_str());
            let advice = in_variable(&parent, &data_type, key).unwrap_or_else(|| {
                match nearest(key, names()) {
                    Some(meant) => did_you_mean(
                        key,
                        meant,
                        &written(root, &[&keys[..depth], &[meant]].concat()),
                    ),
                    None => format!("it has {}", a_few(names().map(identifier))),
                }
            });
            return Some(format!(
                "{parent} has no field {}; {advice}",
                identifier(key)
            ));
        };
        data_type = field.data_type().clone();
    }
    None
}

/// For what xarray has as a property of a variable.
fn in_variable(variable: &str, data_type: &DataType, key: &str) -> Option<String> {
    nd::value_type(data_type)?;
    if ["dims", "shape", "min", "max", "mean", "sum", "count"].contains(&key) {
        return Some(format!("write nd_{key}({variable})"));
    }
    let attributes = nd::attr_fields(data_type);
    let meant = nearest(key, attributes.iter().map(|field| field.name().as_str()))?;
    let is_field = nearest(key, [VALUES, ATTRS]).is_some();
    (!is_field).then(|| {
        format!(
            "for the attribute write {variable}.{ATTRS}.{}",
            identifier(meant)
        )
    })
}

fn not_a_struct(column: &str, data_type: &DataType, keys: &[&str]) -> String {
    let start = format!(
        "{column} is a plain {data_type} here, and has no field {}",
        keys[0]
    );
    match keys {
        [VALUES, ..] => format!("{start}. In nd_points each row has one value: write {column}"),
        [ATTRS, rest @ ..] => format!(
            "{start}. For an attribute, query nd_datasets, or {}",
            attribute_in_points(column.trim_matches('"'), rest.first().unwrap_or(&"units"))
        ),
        _ => format!("{start}. A variable has fields only in nd_datasets"),
    }
}
