//! To save a sort, DataFusion runs a window backwards over rows in the opposite order. It does so
//! for `array_agg` and `string_agg` too, whose results then run backwards, or fail.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::{DFSchema, Result};
use datafusion::functions_aggregate::array_agg::ArrayAgg;
use datafusion::functions_aggregate::string_agg::StringAgg;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Expr, LogicalPlan, Signature,
    WindowFunctionDefinition,
};

use super::rewriting::{NodeRewrite, ask_inner, rewrite_parts};

pub(super) const RULE: NodeRewrite = NodeRewrite {
    name: "lance_nd_reversed_aggregates",
    rewrite: |node| match node {
        LogicalPlan::Window(_) => rewrite_parts(node, |_| true, forwards),
        other => Ok(other),
    },
};

fn forwards(mut expr: Expr, _: &DFSchema) -> Result<Expr> {
    if let Expr::WindowFunction(call) = &mut expr
        && let WindowFunctionDefinition::AggregateUDF(function) = &mut call.fun
        && (function.inner().is::<ArrayAgg>() || function.inner().is::<StringAgg>())
    {
        *function = Arc::new(Forwards(Arc::clone(function)).into());
    }
    Ok(expr)
}

/// The same function, but without a reverse.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Forwards(Arc<AggregateUDF>);

impl AggregateUDFImpl for Forwards {
    ask_inner! {
        fn name() -> &str;
        fn signature() -> &Signature;
        fn return_type(types: &[DataType]) -> Result<DataType>;
        fn return_field(arguments: &[FieldRef]) -> Result<FieldRef>;
        fn state_fields(args: StateFieldsArgs) -> Result<Vec<FieldRef>>;
        fn accumulator(args: AccumulatorArgs) -> Result<Box<dyn Accumulator>>;
        fn create_sliding_accumulator(args: AccumulatorArgs) -> Result<Box<dyn Accumulator>>;
        fn order_sensitivity() -> AggregateOrderSensitivity;
        fn supports_null_handling_clause() -> bool;
    }
}

#[cfg(test)]
mod tests {
    use crate::sql::corrections::plain_session::answer;

    #[tokio::test]
    async fn datafusion_fails_on_two_windows_in_opposite_orders() {
        let create = "CREATE TABLE t (i INT, s TEXT) AS VALUES (1, 'a'), (2, 'b')";
        let query = "SELECT string_agg(s, '') OVER (ORDER BY i), \
                     row_number() OVER (ORDER BY i DESC) FROM t";
        assert!(answer(&[create, query]).await.is_err());
    }
}
