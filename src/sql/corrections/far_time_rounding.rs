//! `date_trunc` and `date_bin` for times that nanoseconds cannot hold, through which DataFusion
//! passes them. Nothing here changes an answer for the years 1678 to 2261.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::compute::kernels::numeric::{add, sub};
use arrow::compute::{cast, max, min};
use arrow::datatypes::{DataType, Int64Type, TimeUnit};
use datafusion::common::{Result, ScalarValue, exec_err};
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl};

use super::rewriting::describe_as_inner;
use super::time_literals::nanoseconds_in;

const DATE_TRUNC: &str = "date_trunc";
const DATE_BIN: &str = "date_bin";
/// The position of the time among the arguments of both.
const TIME: usize = 1;
/// The Gregorian calendar repeats after 400 years, weekdays included.
const CYCLE_SECONDS: i64 = 146_097 * 86_400;

/// Wraps `function` if it is one of the two.
pub(crate) fn extend_to_far_times(function: &mut Arc<ScalarUDF>) {
    if [DATE_TRUNC, DATE_BIN].contains(&function.name()) {
        *function = Arc::new(Rounding(function.clone()).into());
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Rounding(Arc<ScalarUDF>);

impl Rounding {
    /// Truncates each time's twin within 200 years of 1970, and moves the result back.
    fn truncate(
        &self,
        mut args: ScalarFunctionArgs,
        ticks: &ArrayRef,
        cycle: i64,
    ) -> Result<ArrayRef> {
        let data_type = args.args[TIME].data_type();
        let twins: Int64Array = ticks.as_primitive::<Int64Type>().unary(|time| {
            let rest = time.rem_euclid(cycle);
            if rest > cycle / 2 { rest - cycle } else { rest }
        });
        args.args[TIME] = cast(&twins, &data_type)?.into();
        let truncated = self.0.invoke_with_args(args)?.into_array(twins.len())?;
        let moved = add(&cast(&truncated, &DataType::Int64)?, &sub(ticks, &twins)?)?;
        Ok(cast(&moved, &data_type)?)
    }
}

impl ScalarUDFImpl for Rounding {
    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let (unit, zone) = match args.args.get(TIME).map(ColumnarValue::data_type) {
            Some(DataType::Timestamp(unit, zone)) if unit != TimeUnit::Nanosecond => (unit, zone),
            _ => return self.0.invoke_with_args(args),
        };
        let (time, step) = (&args.args[TIME], nanoseconds_in(unit));
        let is_scalar = matches!(time, ColumnarValue::Scalar(_));
        let rows = if is_scalar { 1 } else { args.number_rows };
        let ticks = cast(&time.to_array(rows)?, &DataType::Int64)?;
        let values = ticks.as_primitive::<Int64Type>();
        let mut ends = min(values).into_iter().chain(max(values));
        let cycle = CYCLE_SECONDS * (1_000_000_000 / step);

        if self.name() == DATE_BIN {
            // DataFusion lets the overflow wrap around.
            if ends.any(|end| end.checked_mul(step).is_none()) {
                return exec_err!(
                    "date_bin takes only the years 1678 to 2261; use date_trunc or date_part"
                );
            }
            return self.0.invoke_with_args(args);
        }
        if zone.is_some() || ends.all(|end| end.unsigned_abs() <= cycle.unsigned_abs() / 2) {
            return self.0.invoke_with_args(args);
        }
        let args = ScalarFunctionArgs {
            number_rows: rows,
            ..args
        };
        let truncated = self.truncate(args, &ticks, cycle)?;
        Ok(match is_scalar {
            true => ScalarValue::try_from_array(&truncated, 0)?.into(),
            false => truncated.into(),
        })
    }

    describe_as_inner!();
}

#[cfg(test)]
mod tests {
    use crate::sql::corrections::plain_session::answer;

    #[tokio::test]
    async fn datafusion_cannot_truncate_a_far_time() {
        let truncated = async |year| {
            let time = format!("arrow_cast('{year}-06-01', 'Timestamp(Microsecond, None)')");
            answer(&[&format!("SELECT date_trunc('year', {time})")])
                .await
                .ok()
        };
        assert_eq!(
            truncated(2000).await.as_deref(),
            Some("2000-01-01T00:00:00")
        );
        assert_ne!(
            truncated(2300).await.as_deref(),
            Some("2300-01-01T00:00:00")
        );
    }
}
