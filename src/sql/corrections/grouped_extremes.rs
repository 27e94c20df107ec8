//! With `GROUP BY`, DataFusion's `min` and `max` of floats start again after each NaN, and never
//! give an infinity that lies beyond the number from which they start.

use std::sync::Arc;

use arrow::array::ArrowPrimitiveType;
use arrow::datatypes::{ArrowNativeTypeOp, DataType, Float16Type, Float32Type, Float64Type};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::functions_aggregate::min_max::{Max, Min};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Documentation, Expr, GroupsAccumulator,
    LogicalPlan, ReversedUDAF, SetMonotonicity, Signature, StatisticsArgs,
};
use datafusion_functions_aggregate_common::aggregate::groups_accumulator::prim_op::PrimitiveGroupsAccumulator;

use super::rewriting::{NodeRewrite, ask_inner, rewrite_parts};

/// For plans that were not made from SQL, and so did not look the functions up by name.
pub(super) const RULE: NodeRewrite = NodeRewrite {
    name: "lance_nd_grouped_extremes",
    rewrite: |node| match node {
        LogicalPlan::Aggregate(_) => rewrite_parts(node, is_their_extreme, with_our_function),
        other => Ok(other),
    },
};

pub(super) fn functions() -> [Arc<AggregateUDF>; 2] {
    [Min::new().into(), Max::new().into()].map(|it| Arc::new(Extreme(Arc::new(it)).into()))
}

/// DataFusion's own function, if `function` is our version of that.
pub(crate) fn beneath_extreme(function: &AggregateUDF) -> &AggregateUDF {
    let ours = function.inner().downcast_ref::<Extreme>();
    ours.map_or(function, |ours| &ours.0)
}

fn is_their_extreme(expr: &Expr) -> bool {
    matches!(expr, Expr::AggregateFunction(call)
        if call.func.inner().is::<Min>() || call.func.inner().is::<Max>())
}

fn with_our_function(mut expr: Expr, _: &DFSchema) -> Result<Expr> {
    if is_their_extreme(&expr)
        && let Expr::AggregateFunction(call) = &mut expr
    {
        call.func = Arc::new(Extreme(Arc::clone(&call.func)).into());
    }
    Ok(expr)
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Extreme(Arc<AggregateUDF>);

impl Extreme {
    /// In the order of the bits, as without `GROUP BY`.
    fn of_floats<T: ArrowPrimitiveType + Send>(&self) -> Box<dyn GroupsAccumulator> {
        let is_max = self.0.inner().is::<Max>();
        let keep_best = move |best: &mut T::Native, value: T::Native| {
            if value.is_gt(*best) == is_max {
                *best = value;
            }
        };
        let start = match is_max {
            true => T::Native::MIN_TOTAL_ORDER,
            false => T::Native::MAX_TOTAL_ORDER,
        };
        let groups = PrimitiveGroupsAccumulator::<T, _>::new(&T::DATA_TYPE, keep_best);
        Box::new(groups.with_starting_value(start))
    }
}

impl AggregateUDFImpl for Extreme {
    fn create_groups_accumulator(
        &self,
        args: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        match args.return_field.data_type() {
            DataType::Float16 => Ok(self.of_floats::<Float16Type>()),
            DataType::Float32 => Ok(self.of_floats::<Float32Type>()),
            DataType::Float64 => Ok(self.of_floats::<Float64Type>()),
            _ => self.0.create_groups_accumulator(args),
        }
    }

    ask_inner! {
        fn name() -> &str;
        fn signature() -> &Signature;
        fn coerce_types(types: &[DataType]) -> Result<Vec<DataType>>;
        fn return_type(types: &[DataType]) -> Result<DataType>;
        fn accumulator(args: AccumulatorArgs) -> Result<Box<dyn Accumulator>>;
        fn create_sliding_accumulator(args: AccumulatorArgs) -> Result<Box<dyn Accumulator>>;
        fn groups_accumulator_supported(args: AccumulatorArgs) -> bool;
        fn is_descending() -> Option<bool>;
        fn order_sensitivity() -> AggregateOrderSensitivity;
        fn reverse_expr() -> ReversedUDAF;
        fn value_from_stats(args: &StatisticsArgs) -> Option<ScalarValue>;
        fn set_monotonicity(data_type: &DataType) -> SetMonotonicity;
        fn documentation() -> Option<&Documentation>;
    }
}

#[cfg(test)]
mod tests {
    use crate::sql::corrections::plain_session::answer;

    #[tokio::test]
    async fn datafusion_forgets_the_values_before_a_nan() {
        let query = "SELECT max(x) FROM (VALUES (1, 9.0), (1, CAST('NaN' AS DOUBLE)), (1, 2.0)) \
                     AS t (k, x) GROUP BY k";
        assert_eq!(answer(&[query]).await.unwrap(), "2.0");
    }
}
