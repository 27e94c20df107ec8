//! An operand of the wrong kind: mostly an array for a single value, or the other way round.

use arrow::compute::can_cast_types;
use arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Cast, Expr, ExprSchemable, TryCast};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;

use super::fields::{field_path, written};
use super::tables::Source;
use crate::error::{a_few, identifier};
use crate::nd::{self, VALUES};

/// A variable as an operand: all of it, or its `.values`.
pub(super) struct Array {
    /// The variable, as SQL.
    name: String,
    /// The operand, as SQL.
    pub(super) written: String,
    pub(super) is_values: bool,
    column: Option<String>,
    is_numeric: bool,
}

impl Array {
    pub(super) fn of(expr: &Expr, schema: &DFSchema) -> Option<Self> {
        let (root, keys) = field_path(expr);
        if !matches!(keys[..], [] | [VALUES]) {
            return None;
        }
        let data_type = root.get_type(schema).ok()?;
        let values = nd::value_type(&data_type)?;
        Some(Self {
            name: written(root, &[]),
            written: written(root, &keys),
            is_values: !keys.is_empty(),
            column: root.try_as_col().map(|column| column.name.clone()),
            is_numeric: values.is_numeric() || values.is_temporal(),
        })
    }

    /// The two ways to give single values to `operation`.
    pub(super) fn ways_out(&self, operation: &str, source: Option<&Source>) -> String {
        let name = &self.name;
        let reduced = match operation {
            _ if !self.is_numeric => format!("nd_value({name}, index…)"),
            "min" | "max" | "sum" => format!("nd_{operation}({name})"),
            "avg" => format!("nd_mean({name})"),
            _ => format!("nd_mean({name}), or use nd_min, nd_max or nd_value"),
        };
        let points = source.and_then(|source| source.points_of(self.column.as_ref()?));
        format!(
            "For one value of each dataset, write {reduced}. For a row for each element, select \
             FROM {}, where it is a plain column",
            points.as_deref().unwrap_or("nd_points(uri, anchor)")
        )
    }

    /// Why `operation` has failed on it.
    pub(super) fn refused_by(&self, operation: &str, source: Option<&Source>) -> String {
        format!(
            "{} is a whole array in each dataset, but {operation} needs single values. {}",
            self.written,
            self.ways_out(operation, source)
        )
    }
}

pub(super) fn function_name(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::ScalarFunction(call) => Some(call.name()),
        Expr::AggregateFunction(call) => Some(call.func.name()),
        Expr::WindowFunction(call) => Some(call.fun.name()),
        _ => None,
    }
}

pub(super) fn arguments(expr: &Expr) -> Vec<&Expr> {
    match expr {
        Expr::AggregateFunction(call) => call.params.args.iter().collect(),
        Expr::WindowFunction(call) => call.params.args.iter().collect(),
        _ => {
            let mut children = Vec::new();
            _ = expr.apply_children(|child| {
                children.push(child);
                Ok(TreeNodeRecursion::Continue)
            });
            children
        }
    }
}

/// The hint for `expr`, if it fails although its operands are right.
pub(super) fn wrong_operand(
    expr: &Expr,
    schema: &DFSchema,
    source: Option<&Source>,
) -> Option<String> {
    let (operands, function) = (arguments(expr), function_name(expr));
    let is_between = matches!(expr, Expr::Between(_));
    // Typing each link of a long chain of operators would take quadratic time.
    let is_nested = |operand: &&Expr| {
        !matches!(operand, Expr::BinaryExpr(_))
            && operand.get_type(schema).is_ok_and(|it| it.is_nested())
    };
    if function.is_none() && !is_between && !operands.iter().any(is_nested) {
        return None;
    }
    let types = operands.iter().map(|operand| operand.get_type(schema).ok());
    let types: Vec<_> = types.collect::<Option<_>>()?;
    if !fails(expr, &types, schema) {
        return None;
    }
    // These take single values, and say themselves what else is wrong with them.
    if matches!(function, Some("nd_distance" | "nd_interp" | "nd_within")) {
        let array = operands.iter().find_map(|it| Array::of(it, schema))?;
        return Some(array.refused_by(function?, source));
    } else if let Some(name) = function.filter(|name| name.starts_with("nd_")) {
        return not_a_variable(name, operands.first()?, &types[0], schema);
    }
    let operation = match expr {
        Expr::BinaryExpr(binary) => format!("'{}'", binary.op),
        Expr::Negative(_) => "'-'".into(),
        Expr::Cast(_) | Expr::TryCast(_) => "CAST".into(),
        Expr::Between(_) => "BETWEEN".into(),
        Expr::InList(_) => "IN".into(),
        Expr::Like(_) => "LIKE".into(),
        Expr::Case(_) => "CASE".into(),
        Expr::IsTrue(_) | Expr::Not(_) => "a condition".into(),
        _ => function?.into(),
    };
    if let Some(array) = operands.iter().find_map(|it| Array::of(it, schema)) {
        return on_array(expr, &operation, &array, source);
    }
    for (operand, data_type) in operands.iter().zip(&types) {
        if let (root @ Expr::Column(_), keys) = field_path(operand)
            && let DataType::Struct(fields) = data_type
            && function.is_none()
        {
            let (name, field) = (written(root, &keys), identifier(fields.first()?.name()));
            return Some(format!(
                "{name} is a struct, but {operation} needs single values; take one of its fields, \
                 as in {name}.{field}"
            ));
        }
    }
    if !is_between && !has_fixed_signature(expr) {
        return None;
    }
    let types = types.iter().map(|data_type| match data_type {
        DataType::Struct(_) => "a struct".into(),
        other if other.is_nested() => "a list".into(),
        other => other.to_string(),
    });
    Some(format!(
        "{operation} cannot take ({}){}",
        a_few(types),
        syntax(expr)
            .map(|it| format!("; it is called as {it}"))
            .unwrap_or_default()
    ))
}

fn fails(expr: &Expr, types: &[DataType], schema: &DFSchema) -> bool {
    if let Expr::Cast(Cast { field, .. }) | Expr::TryCast(TryCast { field, .. }) = expr {
        return !field.data_type().is_nested() && !can_cast_types(&types[0], field.data_type());
    }
    let simplifier = ExprSimplifier::new(SimplifyContext::builder().build());
    let is_typed = |expr: &Expr| {
        let coerced = simplifier.coerce(expr.clone(), schema);
        coerced.and_then(|expr| expr.to_field(schema)).is_ok()
    };
    // Some right operands, such as `unnest(…)`, have a type only in a whole plan.
    !is_typed(expr) && arguments(expr).into_iter().all(is_typed)
}

/// Other functions check their arguments themselves, and say what is wrong.
fn has_fixed_signature(expr: &Expr) -> bool {
    use datafusion::logical_expr::TypeSignature::{Any, UserDefined, VariadicAny};
    let signature = match expr {
        Expr::ScalarFunction(call) => call.func.signature().clone(),
        Expr::AggregateFunction(call) => call.func.signature().clone(),
        Expr::WindowFunction(call) => call.fun.signature(),
        _ => return false,
    };
    !matches!(signature.type_signature, Any(_) | UserDefined | VariadicAny)
}

fn syntax(expr: &Expr) -> Option<&str> {
    let documentation = match expr {
        Expr::ScalarFunction(call) => call.func.documentation(),
        Expr::AggregateFunction(call) => call.func.documentation(),
        _ => None,
    };
    documentation?.syntax_example.lines().next()
}

fn on_array(
    expr: &Expr,
    operation: &str,
    array: &Array,
    source: Option<&Source>,
) -> Option<String> {
    let name = &array.name;
    let is_test = match expr {
        Expr::BinaryExpr(binary) => binary.op.negate().is_some() || binary.op.is_logic_operator(),
        _ => matches!(
            expr,
            Expr::Between(_) | Expr::InList(_) | Expr::IsTrue(_) | Expr::Not(_)
        ),
    };
    if is_test && !array.is_values {
        return Some(format!(
            "{name} is a whole variable. A comparison, BETWEEN or IN on {name}.{VALUES} is true if \
             some element passes. {}",
            array.ways_out(operation, source)
        ));
    }
    if operation.starts_with("array_") || operation == "cardinality" {
        return (!array.is_values).then(|| {
            format!("{name} is a whole variable, and the list of its elements is {name}.{VALUES}")
        });
    }
    Some(array.refused_by(operation, source))
}

/// For one of our functions whose first argument is not the variable that it needs.
fn not_a_variable(
    function: &str,
    first: &Expr,
    data_type: &DataType,
    schema: &DFSchema,
) -> Option<String> {
    if function == "nd_array" {
        return None;
    }
    let start = format!("{function} takes a variable of nd_datasets");
    if let Some(array) = Array::of(first, schema) {
        let advice = format!(
            "{start} as a whole: write {}, without .{VALUES}",
            array.name
        );
        return array.is_values.then_some(advice);
    }
    if let Some(text) = first.as_literal().and_then(|it| it.try_as_str()?) {
        return Some(format!("{start}, not text: write {}", identifier(text)));
    }
    let column = first.try_as_col().filter(|_| !data_type.is_nested())?;
    let column = identifier(&column.name);
    let instead = match function.trim_start_matches("nd_") {
        "any" => format!("compare {column} itself"),
        "mean" => format!("write avg({column}), with GROUP BY _dataset for one row a dataset"),
        plain @ ("min" | "max" | "sum" | "count") => {
            format!("write {plain}({column}), with GROUP BY _dataset for one row a dataset")
        }
        _ => "the columns _index_<dimension> hold the position of each row".into(),
    };
    Some(format!(
        "{start}, but {column} is a plain {data_type} here. On nd_points, {instead}"
    ))
}
