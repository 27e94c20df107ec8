//! Lowers a comparison, `BETWEEN` or `IN` on `.values` to `nd_any`.
//!
//! The SQL planner types a select list before any rewrite runs, and never shows its hooks a
//! `BETWEEN` or an `IN`. So the one lowering is installed twice.

use arrow::datatypes::DataType;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result, ScalarValue, plan_err};
use datafusion::config::ConfigOptions;
use datafusion::functions::core::get_field;
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{Expr, ExprSchemable, Operator, binary_expr, lit};
use datafusion::sql::sqlparser::ast::BinaryOperator;

use crate::nd::{self, VALUES};
use crate::sql::scalar::any_function;
use crate::table::predicate::{ElementTest, GET_FIELD};

#[derive(Debug)]
pub(crate) struct LowerValueTests;

impl ExprPlanner for LowerValueTests {
    fn plan_binary_op(
        &self,
        raw: RawBinaryExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        let operator = match raw.op {
            BinaryOperator::Eq => Operator::Eq,
            BinaryOperator::NotEq => Operator::NotEq,
            BinaryOperator::Lt => Operator::Lt,
            BinaryOperator::LtEq => Operator::LtEq,
            BinaryOperator::Gt => Operator::Gt,
            BinaryOperator::GtEq => Operator::GtEq,
            _ => return Ok(PlannerResult::Original(raw)),
        };
        let comparison = binary_expr(raw.left.clone(), operator, raw.right.clone());
        if let Some(test) = lower(&comparison, schema) {
            return Ok(PlannerResult::Planned(test));
        }
        let is_order = !matches!(operator, Operator::Eq | Operator::NotEq);
        for (side, other) in [(&raw.left, &raw.right), (&raw.right, &raw.left)] {
            if is_order && variable_of(side, schema).is_some() {
                return plan_err!(
                    "'{operator}' compares .values with one value, not with a list; to compare \
                     two variables cell by cell, query nd_points"
                );
            }
            let is_scalar =
                |value: &ScalarValue| !value.is_null() && !value.data_type().is_nested();
            if is_variable(side, schema) && other.as_literal().is_some_and(is_scalar) {
                return plan_err!(
                    "{side} is a whole variable; compare its .values, or query nd_points"
                );
            }
        }
        Ok(PlannerResult::Original(raw))
    }
}

impl FunctionRewrite for LowerValueTests {
    fn name(&self) -> &str {
        "lower_nd_value_tests"
    }

    fn rewrite(
        &self,
        expr: Expr,
        schema: &DFSchema,
        _: &ConfigOptions,
    ) -> Result<Transformed<Expr>> {
        Ok(lower(&expr, schema).map_or(Transformed::no(expr), Transformed::yes))
    }
}

/// A comparison with another list keeps its usual meaning.
pub(crate) fn lower(expr: &Expr, schema: &DFSchema) -> Option<Expr> {
    let (variable, test, operands) = ElementTest::find(expr, |side| variable_of(side, schema))?;
    let is_list = |operand: &&Expr| {
        // A parameter takes on the type of what it is compared with.
        !matches!(operand, Expr::Placeholder(_))
            && operand
                .get_type(schema)
                .is_ok_and(|found| found.is_nested())
    };
    if operands.iter().any(is_list) {
        return None;
    }
    let operands = operands.into_iter().cloned();
    Some(
        any_function().call(
            [variable, lit(test.name())]
                .into_iter()
                .chain(operands)
                .collect(),
        ),
    )
}

/// The nd variable whose values `expr` is.
fn variable_of(expr: &Expr, schema: &DFSchema) -> Option<Expr> {
    let Expr::ScalarFunction(call) = expr else {
        return None;
    };
    let (last, parent) = call
        .args
        .split_last()
        .filter(|_| call.name() == GET_FIELD)?;
    if last.as_literal()?.try_as_str()?? != VALUES {
        return None;
    }
    let variable = match parent {
        [column] => column.clone(),
        path => get_field().call(path.to_vec()),
    };
    is_variable(&variable, schema).then_some(variable)
}

fn is_variable(expr: &Expr, schema: &DFSchema) -> bool {
    expr.get_type(schema).is_ok_and(|found| match &found {
        DataType::Struct(children) => {
            nd::value_type(&found).is_some() && children.find(nd::DIM_SIZES).is_some()
        }
        _ => false,
    })
}
