//! DataFusion turns a test of `date_part('year', t)` into a range of `t`. An end that the type of
//! `t` cannot hold becomes NULL, and then no row passes.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result};
use datafusion::config::ConfigOptions;
use datafusion::functions::datetime::date_part::DatePartFunc;
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::preimage::PreimageResult;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl};

use super::rewriting::describe_as_inner;

/// Replaces the function in each call, since `EXTRACT` does not look it up by name.
#[derive(Debug)]
pub(crate) struct YearFilters;

impl FunctionRewrite for YearFilters {
    fn name(&self) -> &str {
        "nd_year_filters"
    }

    fn rewrite(&self, expr: Expr, _: &DFSchema, _: &ConfigOptions) -> Result<Transformed<Expr>> {
        Ok(match expr {
            Expr::ScalarFunction(call) if call.func.inner().is::<DatePartFunc>() => {
                Transformed::yes(ScalarUDF::from(DatePart(call.func)).call(call.args))
            }
            other => Transformed::no(other),
        })
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct DatePart(Arc<ScalarUDF>);

impl ScalarUDFImpl for DatePart {
    fn preimage(
        &self,
        args: &[Expr],
        year: &Expr,
        info: &SimplifyContext,
    ) -> Result<PreimageResult> {
        Ok(match self.0.preimage(args, year, info)? {
            PreimageResult::Range { interval, .. } if interval.is_unbounded() => {
                PreimageResult::None
            }
            found => found,
        })
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        self.0.invoke_with_args(args)
    }

    describe_as_inner!();
}

#[cfg(test)]
mod tests {
    use crate::sql::corrections::plain_session::answer;

    #[tokio::test]
    async fn datafusion_finds_no_time_before_a_far_year() {
        let create = "CREATE TABLE t AS SELECT TIMESTAMP '2020-01-01' AS time";
        let query = "SELECT count(*) FROM t WHERE date_part('year', time) < 2300";
        assert_eq!(answer(&[create, query]).await.unwrap(), "0");
    }
}
