//! DataFusion compares times of two units in the coarser one, and so cuts off the finer. Here they
//! are compared as nanoseconds in 128 bits, which hold any time.

use std::mem::take;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Decimal128Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};
use datafusion::common::{DFSchema, Result, ScalarValue, plan_datafusion_err};
use datafusion::logical_expr::interval_arithmetic::Interval;
use datafusion::logical_expr::preimage::PreimageResult;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Expr, ExprSchemable, Operator, ScalarUDF};

use super::hidden_function::{HiddenFunction, Kernel};
use super::rewriting::{
    NodeRewrite, compared, compared_with_subquery, is_comparison, is_subquery, map_member,
    rewrite_parts,
};
use super::time_literals::{nanoseconds_in, read_compared_literals};

const WIDE: DataType = DataType::Decimal128(38, 0);

const INSTANT: HiddenFunction = HiddenFunction {
    returns: Some(&WIDE),
    preimage: ticks_at,
    ..HiddenFunction::new("__instant", Kernel::OneArray(nanoseconds))
};

pub(crate) fn instant_function() -> Arc<ScalarUDF> {
    INSTANT.udf()
}

/// The nanoseconds in one tick, for a date or a time in UTC.
fn tick(data_type: &DataType) -> Option<i128> {
    match data_type {
        DataType::Date32 => Some(86_400_000_000_000),
        DataType::Timestamp(unit, zone) => match zone.as_deref() {
            None | Some("UTC" | "+00:00") => Some(nanoseconds_in(*unit).into()),
            Some(_) => None,
        },
        _ => None,
    }
}

fn nanoseconds(times: &ArrayRef) -> Result<ArrayRef> {
    let data_type = times.data_type();
    let tick =
        tick(data_type).ok_or_else(|| plan_datafusion_err!("{data_type} is no time in UTC"))?;
    let ticks = cast(times, &DataType::Int64)?;
    let wide: Decimal128Array =
        (ticks.as_primitive::<Int64Type>()).unary(|it| i128::from(it) * tick);
    Ok(Arc::new(wide.with_data_type(WIDE)))
}

/// Turns a test against a constant back into one on the time itself, which stats can decide. The
/// range is empty if the constant lies between two ticks.
fn ticks_at(time: &Expr, constant: &Expr, info: &SimplifyContext) -> Option<PreimageResult> {
    let ScalarValue::Decimal128(Some(instant), _, 0) = constant.as_literal()? else {
        return None;
    };
    let data_type = info.get_data_type(time).ok()?;
    let tick = tick(&data_type)?;
    let bound = |ticks: i128| {
        ScalarValue::from(i64::try_from(ticks).ok()?)
            .cast_to(&data_type)
            .ok()
    };
    let (from, above) = (
        (instant - 1).div_euclid(tick) + 1,
        instant.div_euclid(tick) + 1,
    );
    Some(PreimageResult::Range {
        expr: time.clone(),
        interval: Box::new(Interval::try_new(bound(from)?, bound(above)?).ok()?),
    })
}

fn differ(ticks: impl IntoIterator<Item = Option<i128>>) -> bool {
    let ticks: Option<Vec<i128>> = ticks.into_iter().collect();
    ticks.is_some_and(|ticks| ticks.iter().any(|tick| *tick != ticks[0]))
}

/// It must run before type coercion, which would cut off the finer time.
pub(crate) const TIME_UNITS: NodeRewrite = NodeRewrite {
    name: "lance_nd_time_units",
    rewrite: |node| rewrite_parts(node, |it| is_comparison(it) || is_subquery(it), in_one_unit),
};

fn in_one_unit(mut expr: Expr, schema: &DFSchema) -> Result<Expr> {
    read_compared_literals(&mut expr, schema);
    let tick_of = |expr: &Expr| tick(&expr.get_type(schema).ok()?);
    if let Some((value, subquery)) = compared_with_subquery(&mut expr)
        && let [member] = &subquery.schema().fields()[..]
        && differ([tick_of(value), tick(member.data_type())])
    {
        *value = INSTANT.of(take(value));
        map_member(subquery, |column| INSTANT.of(column))?;
        return Ok(expr);
    }
    // DataFusion joins an aggregating subquery only on a column or its cast.
    let is_correlated =
        matches!(&expr, Expr::BinaryExpr(test) if test.op == Operator::Eq) && expr.contains_outer();
    let mut operands = compared(&mut expr);
    operands.retain(|operand| operand.as_literal() != Some(&ScalarValue::Null));
    if is_correlated || !differ(operands.iter().map(|operand| tick_of(operand))) {
        return Ok(expr);
    }
    for operand in operands {
        *operand = INSTANT.of(take(operand));
    }
    Ok(expr)
}

#[cfg(test)]
mod tests {
    use crate::sql::corrections::plain_session::answer;

    #[tokio::test]
    async fn datafusion_cuts_off_the_finer_time() {
        let query = "SELECT to_timestamp_seconds(0) < TIMESTAMP '1970-01-01 00:00:00.5'";
        assert_eq!(answer(&[query]).await.unwrap(), "false");
    }
}
