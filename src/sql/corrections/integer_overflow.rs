//! DataFusion lets integer arithmetic and `sum` wrap around. Here that is an error, and each result
//! keeps its type.
//!
//! A sum is taken in 128 bits, so only its end must fit, whatever the order of the rows.

use std::mem::take;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Datum, Scalar, UInt64Array};
use arrow::compute::kernels::numeric::{add, div, mul, neg, rem, sub};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, UInt32Type};
use arrow::error::ArrowError;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{
    DFSchema, DataFusionError, Result, exec_datafusion_err, exec_err, plan_datafusion_err,
};
use datafusion::functions_aggregate::sum::Sum;
use datafusion::logical_expr::{
    BinaryExpr, ColumnarValue, Expr, ExprSchemable, Filter, LogicalPlan, Operator, Projection,
    ScalarUDF, WindowFunctionDefinition, cast, ident, lit,
};
use datafusion::physical_expr_common::datum::apply;

use super::hidden_function::{HiddenFunction, Kernel};
use super::rewriting::{NodeRewrite, input_schema, is_subquery, rewrite_parts};

/// The type in which integers are summed.
pub(crate) const WIDE_SUM: DataType = DataType::Decimal128(38, 0);

/// `__checked(a, '+', b, '*', c)` is `(a + b) * c`. A chain is one call, since the time to plan
/// nested calls grows with the fourth power of their depth.
const CHAIN: HiddenFunction = HiddenFunction::new("__checked", Kernel::Values(chain));
const NEGATE: HiddenFunction = HiddenFunction::new("__negate", Kernel::OneArray(negate));
const SIGNED_SUM: HiddenFunction = HiddenFunction {
    returns: Some(&DataType::Int64),
    ..HiddenFunction::new(
        "__signed_sum",
        Kernel::OneArray(|it| narrow_sum(it, &DataType::Int64)),
    )
};
const UNSIGNED_SUM: HiddenFunction = HiddenFunction {
    returns: Some(&DataType::UInt64),
    ..HiddenFunction::new(
        "__unsigned_sum",
        Kernel::OneArray(|it| narrow_sum(it, &DataType::UInt64)),
    )
};

pub(super) const RULE: NodeRewrite = NodeRewrite {
    name: "lance_nd_integer_overflow",
    rewrite: |node| with_wide_sums(rewrite_parts(node, may_overflow, checked)?),
};

const FUNCTIONS: [HiddenFunction; 4] = [CHAIN, NEGATE, SIGNED_SUM, UNSIGNED_SUM];

pub(super) fn functions() -> [Arc<ScalarUDF>; 4] {
    FUNCTIONS.map(HiddenFunction::udf)
}

/// Whether the function of this name is one of those that report an overflow.
pub(super) fn is_checked(name: &str) -> bool {
    FUNCTIONS.iter().any(|function| function.name == name)
}

type Computed = std::result::Result<ArrayRef, ArrowError>;

fn chain(arguments: &[ColumnarValue]) -> Result<ColumnarValue> {
    let malformed = || plan_datafusion_err!("{} takes operands and operators in turn", CHAIN.name);
    let (first, steps) = arguments.split_first().ok_or_else(malformed)?;
    steps.chunks(2).try_fold(first.clone(), |left, step| {
        let [ColumnarValue::Scalar(operator), right] = step else {
            return Err(malformed());
        };
        let kernel = match operator.try_as_str().flatten() {
            Some("+") => add,
            Some("-") => sub,
            Some("*") => mul,
            Some("/") => div,
            Some("%") => rem,
            Some("<<") => shift_left,
            _ => return Err(malformed()),
        };
        apply(&left, right, kernel).map_err(|error| named(error, &left.data_type()))
    })
}

fn named(error: DataFusionError, data_type: &DataType) -> DataFusionError {
    match error {
        DataFusionError::ArrowError(ref cause, _)
            if let ArrowError::ArithmeticOverflow(cause) | ArrowError::CastError(cause) =
                &**cause =>
        {
            exec_datafusion_err!(
                "integer overflow in {data_type}; cast an operand to a wider type, such as BIGINT \
                 or DOUBLE ({cause})"
            )
        }
        other => other,
    }
}

fn negate(values: &ArrayRef) -> Result<ArrayRef> {
    neg(values).map_err(|error| named(error.into(), values.data_type()))
}

fn strict_cast(values: &dyn Array, to: &DataType) -> Computed {
    let strict = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    cast_with_options(values, to, &strict)
}

fn shift_left(values: &dyn Datum, bits: &dyn Datum) -> Computed {
    let (bits, is_scalar) = bits.get();
    let bits = strict_cast(bits, &DataType::UInt32)?;
    let factors: UInt64Array = bits.as_primitive::<UInt32Type>().try_unary(|bits| {
        let overflow = || ArrowError::ArithmeticOverflow(format!("a shift by {bits} bits"));
        1_u64.checked_shl(bits).ok_or_else(overflow)
    })?;
    let factors = strict_cast(&factors, values.get().0.data_type())?;
    match is_scalar {
        true => mul(values, &Scalar::new(factors)),
        false => mul(values, &factors),
    }
}

fn narrow_sum(sums: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    strict_cast(sums, to).or_else(|_| {
        exec_err!(
            "integer overflow: a sum does not fit in {to}; cast its argument to DOUBLE or to \
             DECIMAL(38, 0)"
        )
    })
}

fn may_overflow(expr: &Expr) -> bool {
    use Operator::{BitwiseShiftLeft, Divide, Minus, Modulo, Multiply, Plus};
    match expr {
        Expr::BinaryExpr(step) => {
            matches!(
                step.op,
                Plus | Minus | Multiply | BitwiseShiftLeft | Divide | Modulo
            )
        }
        other => matches!(other, Expr::Negative(_)),
    }
}

fn checked(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    let is_integer = |expr: &Expr| expr.get_type(schema).is_ok_and(|it| it.is_integer());
    let is_chain = |expr: &Expr| CHAIN.argument(expr).is_some();
    let is_step = |BinaryExpr { left, op, right }: &BinaryExpr| match op {
        Operator::Plus | Operator::Minus | Operator::Multiply | Operator::BitwiseShiftLeft => {
            is_integer(right) && (is_chain(left) || is_integer(left))
        }
        // DataFusion checks these itself, but they must not break a chain.
        Operator::Divide | Operator::Modulo => is_chain(left) && is_integer(right),
        _ => false,
    };
    Ok(match expr {
        Expr::BinaryExpr(step) if is_step(&step) => {
            let mut arguments = match *step.left {
                Expr::ScalarFunction(call) if call.name() == CHAIN.name => call.args,
                first => vec![first],
            };
            arguments.extend([lit(step.op.to_string()), *step.right]);
            CHAIN.udf().call(arguments)
        }
        Expr::Negative(operand) if is_integer(&operand) => NEGATE.of(*operand),
        other => other,
    })
}

fn with_wide_sums(mut node: LogicalPlan) -> Result<LogicalPlan> {
    let (schema, own) = (input_schema(&node)?, Arc::clone(node.schema()));
    let calls = match &mut node {
        LogicalPlan::Aggregate(aggregate) => &mut aggregate.aggr_expr,
        LogicalPlan::Window(window) => &mut window.window_expr,
        LogicalPlan::Filter(having) => return Ok(beneath_narrowing(having)?.unwrap_or(node)),
        _ => return Ok(node),
    };
    let columns = own.columns();
    let mut outputs: Vec<Expr> = columns.iter().cloned().map(Expr::Column).collect();
    let mut changed = false;
    // The calls give the last columns.
    let from_last = columns.into_iter().zip(&mut outputs).rev();
    for (call, (column, output)) in calls.iter_mut().rev().zip(from_last) {
        if let Some(narrow) = widen_sum(call, &schema) {
            // Joining a subquery may bring the wide sum up beside the narrow one.
            let wide = format!("__wide {}", column.name);
            *call = take(call).unalias().alias(&wide);
            *output = narrow
                .of(ident(wide))
                .alias_qualified(column.relation, column.name);
            changed = true;
        }
    }
    if !changed {
        return Ok(node);
    }
    let narrowed = Projection::try_new(outputs, node.recompute_schema()?.into())?;
    Ok(LogicalPlan::Projection(narrowed))
}

/// `HAVING` moved down to its aggregation, where DataFusion looks for it in a subquery.
fn beneath_narrowing(having: &Filter) -> Result<Option<LogicalPlan>> {
    let LogicalPlan::Projection(narrowed) = having.input.as_ref() else {
        return Ok(None);
    };
    let is_narrowing = |expr: &Expr| {
        let expr = expr.clone().unalias();
        [SIGNED_SUM, UNSIGNED_SUM]
            .iter()
            .any(|it| it.argument(&expr).is_some())
    };
    let is_ours = matches!(*narrowed.input, LogicalPlan::Aggregate(_))
        && narrowed.expr.iter().any(is_narrowing)
        && narrowed
            .expr
            .iter()
            .all(|it| is_narrowing(it) || it.try_as_col().is_some());
    // A subquery may name the narrowed sum from within.
    if !is_ours || having.predicate.exists(|it| Ok(is_subquery(it)))? {
        return Ok(None);
    }
    let predicate = having.predicate.clone().transform_up(|expr| match &expr {
        Expr::Column(column) => {
            let position = narrowed.schema.index_of_column(column)?;
            Ok(Transformed::yes(narrowed.expr[position].clone().unalias()))
        }
        _ => Ok(Transformed::no(expr)),
    });
    let filtered = Filter::try_new(predicate?.data, Arc::clone(&narrowed.input))?;
    let mut narrowed = narrowed.clone();
    narrowed.input = Arc::new(LogicalPlan::Filter(filtered));
    Ok(Some(LogicalPlan::Projection(narrowed)))
}

/// If `call` is a sum that may overflow, widens it and returns the function that narrows it again.
fn widen_sum(call: &mut Expr, schema: &DFSchema) -> Option<HiddenFunction> {
    let (function, arguments) = match call {
        Expr::Alias(alias) => return widen_sum(&mut alias.expr, schema),
        Expr::AggregateFunction(call) => (&call.func, &mut call.params.args),
        Expr::WindowFunction(call) => match &call.fun {
            WindowFunctionDefinition::AggregateUDF(function)
                // DataFusion has such a sliding sum for 64 bits only.
                if !call.params.distinct || call.params.window_frame.is_ever_expanding() =>
            {
                (function, &mut call.params.args)
            }
            _ => return None,
        },
        _ => return None,
    };
    let argument = arguments
        .first_mut()
        .filter(|_| function.inner().is::<Sum>())?;
    // It would take 2⁴⁷ rows of 16 bits.
    if let Expr::Cast(cast) = argument
        && cast
            .expr
            .get_type(schema)
            .ok()?
            .primitive_width()
            .is_some_and(|bytes| bytes <= 2)
    {
        return None;
    }
    let narrow = match argument.get_type(schema).ok()? {
        DataType::Int64 => SIGNED_SUM,
        DataType::UInt64 => UNSIGNED_SUM,
        _ => return None,
    };
    *argument = cast(take(argument), WIDE_SUM);
    Some(narrow)
}

#[cfg(test)]
mod tests {
    use crate::sql::corrections::plain_session::answer;

    #[tokio::test]
    async fn datafusion_wraps_around() {
        for query in [
            "SELECT 9223372036854775807 + 1",
            "SELECT sum(column1) FROM (VALUES (9223372036854775807), (1))",
        ] {
            assert_eq!(answer(&[query]).await.unwrap(), i64::MIN.to_string());
        }
    }
}
