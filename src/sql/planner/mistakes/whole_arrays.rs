//! Plans that DataFusion accepts, although they treat a whole array as one value.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, DataFusionError};
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator};

use super::operands::{Array, arguments, function_name};
use super::tables::Source;
use crate::Error;

/// `error`, from running `plan`, with a hint if it comes from an aggregate of a whole variable.
///
/// That cannot be refused sooner: `max(v)` is right for groups of one dataset.
pub(crate) fn explain_failed_aggregate(
    plan: &LogicalPlan,
    error: DataFusionError,
) -> DataFusionError {
    let suspects: &[&str] = match error.find_root() {
        DataFusionError::Internal(_) => &["min", "max"],
        DataFusionError::NotImplemented(_) => &["approx_distinct"],
        // From a cluster, only the text arrives.
        other if other.message().contains("Uncomparable values") => &["min", "max"],
        _ => return error,
    };
    let mut hint = None;
    each_expression(plan, |_, expr, schema| {
        if let Some(function) = function_name(expr).filter(|name| suspects.contains(name))
            && let Some(array) = arguments(expr).first().and_then(|it| Array::of(it, schema))
            && !array.is_values
        {
            hint.get_or_insert_with(|| array.refused_by(function, Source::of(plan).as_ref()));
        }
    });
    hint.map_or(error, |hint| Error::Query(hint).into())
}

/// A warning for each place where `plan` puts arrays in order.
pub(crate) fn comparisons_of_arrays(plan: &LogicalPlan) -> Vec<String> {
    let mut warnings = Vec::new();
    each_expression(plan, |node, expr, schema| {
        use Operator::{Gt, GtEq, Lt, LtEq};
        let (operation, array) = match (expr, function_name(expr)) {
            (_, Some(function @ ("min" | "max"))) => {
                let array = arguments(expr).first().and_then(|it| Array::of(it, schema));
                (function, array.filter(|array| array.is_values))
            }
            (
                Expr::BinaryExpr(BinaryExpr {
                    left,
                    op: Gt | GtEq | Lt | LtEq,
                    ..
                }),
                _,
            ) => ("the comparison", Array::of(left, schema)),
            _ if let LogicalPlan::Sort(sort) = node
                && sort.expr.iter().any(|key| key.expr == *expr) =>
            {
                ("ORDER BY", Array::of(expr, schema))
            }
            _ => return,
        };
        warnings.extend(array.map(|array| {
            format!(
                "{operation} ranks {} as a whole array, by its first elements. {}",
                array.written,
                array.ways_out(operation, Source::of(plan).as_ref())
            )
        }));
    });
    warnings.dedup();
    warnings
}

/// Visits the expressions of the nodes with one input, and their parts.
fn each_expression(plan: &LogicalPlan, mut visit: impl FnMut(&LogicalPlan, &Expr, &DFSchema)) {
    _ = plan.apply_with_subqueries(|node| {
        let [input] = node.inputs()[..] else {
            return Ok(TreeNodeRecursion::Continue);
        };
        node.apply_expressions(|expr| {
            expr.apply(|part| {
                visit(node, part, input.schema());
                Ok(TreeNodeRecursion::Continue)
            })
        })
    });
}
