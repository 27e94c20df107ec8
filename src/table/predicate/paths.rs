//! Which nested fields an expression reads.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::Expr;

use super::functions::Functions;
use crate::nd::DIM_SIZES;

/// Matched by name, since a function that crossed the FFI has another type.
pub(crate) const GET_FIELD: &str = "get_field";

/// The paths that `expr` reads. `is_variable` tells which columns are nd structs.
pub(crate) fn references<'a>(
    expr: &'a Expr,
    is_variable: &dyn Fn(&str) -> bool,
    functions: Functions,
) -> Vec<Vec<&'a str>> {
    let variable = |expr: &'a Expr| {
        let name = expr.try_as_col()?.name.as_str();
        is_variable(name).then_some(name)
    };
    let mut paths = Vec::new();
    let mut pending = vec![expr];
    while let Some(expr) = pending.pop() {
        if let Some(path) = field_path(expr) {
            paths.push(path);
        } else if let Expr::IsNull(inner) | Expr::IsNotNull(inner) = expr
            && let Some(name) = variable(inner)
        {
            // Every leaf tells whether the variable is present, and this one is small.
            paths.push(vec![name, DIM_SIZES]);
        } else if let Expr::ScalarFunction(call) = expr
            && let Some(name) = call.args.first().and_then(variable)
            && let Some(children) = functions(call.name()).reads
        {
            paths.extend(children.iter().map(|child| vec![name, child]));
            pending.extend(&call.args[1..]);
        } else {
            let visited = expr.apply_children(|child| {
                pending.push(child);
                Ok(TreeNodeRecursion::Continue)
            });
            debug_assert!(visited.is_ok());
        }
    }
    paths
}

/// The column and the struct fields that `expr` names, if it does nothing else.
pub(crate) fn field_path(expr: &Expr) -> Option<Vec<&str>> {
    match expr {
        Expr::Column(column) => Some(vec![&column.name]),
        Expr::ScalarFunction(call) if call.name() == "get_field" => {
            let (parent, names) = call.args.split_first()?;
            let mut path = field_path(parent)?;
            for name in names {
                path.push(name.as_literal()?.try_as_str()??);
            }
            Some(path)
        }
        _ => None,
    }
}
