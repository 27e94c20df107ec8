//! Reads a time literal in the unit of what it is compared with, or else in one that holds it.
//!
//! DataFusion reads it in nanoseconds, which end in 1677 and 2262. Climate models go further.

use arrow::compute::kernels::cast_utils::string_to_datetime;
use arrow::datatypes::{DataType, TimeUnit};
use chrono::{DateTime, Utc};
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::{Expr, ExprSchemable, lit};

use super::rewriting::compared;

const NANOSECONDS: DataType = DataType::Timestamp(TimeUnit::Nanosecond, None);

#[derive(Debug)]
pub(crate) struct TimeLiterals;

impl FunctionRewrite for TimeLiterals {
    fn name(&self) -> &str {
        "nd_time_literals"
    }

    fn rewrite(&self, expr: Expr, _: &DFSchema, _: &ConfigOptions) -> Result<Transformed<Expr>> {
        Ok(far_timestamp(&expr).map_or(Transformed::no(expr), Transformed::yes))
    }
}

/// Reads the literals of a comparison, `BETWEEN` or `IN`.
pub(super) fn read_compared_literals(expr: &mut Expr, schema: &DFSchema) {
    let operands = compared(expr);
    let unit = operands
        .iter()
        .filter(|operand| !matches!(operand, Expr::Literal(..)) && time_of(operand).is_none())
        .find_map(|operand| match operand.get_type(schema) {
            Ok(DataType::Timestamp(unit, None)) => Some(unit),
            _ => None,
        });
    for operand in operands {
        if let Some(unit) = unit
            && let Some(time) = time_of(operand)
            && let Some(exact) = [unit, TimeUnit::Nanosecond, TimeUnit::Microsecond]
                .into_iter()
                .find_map(|unit| literal(time, unit))
        {
            *operand = exact;
        }
    }
}

/// `TIMESTAMP '...'` in microseconds, where nanoseconds would overflow.
fn far_timestamp(expr: &Expr) -> Option<Expr> {
    let Expr::Cast(cast) = expr else { return None };
    if *cast.field.data_type() != NANOSECONDS {
        return None;
    }
    let time = parse(&cast.expr).filter(|time| time.timestamp_nanos_opt().is_none())?;
    literal(time, TimeUnit::Microsecond)
}

/// The time of a text, a date, `DATE '...'` or `TIMESTAMP '...'`.
fn time_of(expr: &Expr) -> Option<DateTime<Utc>> {
    match expr {
        Expr::Cast(cast) if *cast.field.data_type() == DataType::Date32 => {
            let date = cast.expr.as_literal()?.cast_to(&DataType::Date32).ok()?;
            time_of(&lit(date))
        }
        Expr::Cast(cast) if *cast.field.data_type() == NANOSECONDS => parse(&cast.expr),
        Expr::Literal(ScalarValue::Date32(Some(days)), _) => {
            DateTime::from_timestamp(i64::from(*days) * 86_400, 0)
        }
        _ => parse(expr),
    }
}

fn parse(expr: &Expr) -> Option<DateTime<Utc>> {
    string_to_datetime(&Utc, expr.as_literal()?.try_as_str()??).ok()
}

/// `None` if the unit is too coarse for the time, or cannot reach it.
fn literal(time: DateTime<Utc>, unit: TimeUnit) -> Option<Expr> {
    let step = nanoseconds_in(unit);
    let fraction = i64::from(time.timestamp_subsec_nanos());
    if fraction % step != 0 {
        return None;
    }
    let whole = time.timestamp().checked_mul(1_000_000_000 / step)?;
    let ticks = ScalarValue::Int64(Some(whole.checked_add(fraction / step)?));
    Some(lit(ticks.cast_to(&DataType::Timestamp(unit, None)).ok()?))
}

/// The length of one tick.
pub(crate) fn nanoseconds_in(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}

#[cfg(test)]
mod tests {
    use crate::sql::corrections::plain_session::answer;

    #[tokio::test]
    async fn datafusion_refuses_a_far_timestamp() {
        let error = answer(&["SELECT TIMESTAMP '2300-01-01'"])
            .await
            .unwrap_err();
        assert!(
            error.to_string().to_lowercase().contains("overflow"),
            "{error}"
        );
    }
}
