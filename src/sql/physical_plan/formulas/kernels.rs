//! Vectorized kernels for the commonest steps: rounding, from which most bins are made, and widening.
//!
//! DataFusion's `floor`, `ceil` and `round` are compiled for processors without an instruction for them, and so call the C
//! library for each value.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, PrimitiveArray};
use arrow::datatypes::{DataType, Float32Type, Float64Type, Schema};
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::functions::math::ceil::CeilFunc;
use datafusion::functions::math::floor::FloorFunc;
use datafusion::functions::math::round::RoundFunc;
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};

use crate::nd::simd::vectorized;

type Kernel = fn(&dyn Array) -> ArrayRef;

/// `expr` with our kernels in place of DataFusion's.
pub(super) fn with_fast_rounding(
    expr: Arc<dyn PhysicalExpr>,
    schema: &Schema,
) -> Result<Arc<dyn PhysicalExpr>> {
    let replaced = expr.transform_up(|expr| {
        let Some(call) = expr.downcast_ref::<ScalarFunctionExpr>() else {
            return Ok(Transformed::no(expr));
        };
        let (function, output) = (call.fun().inner(), call.return_type().clone());
        let (single, double): (Kernel, Kernel) = if function.is::<FloorFunc>() {
            (
                |v| map::<Float32Type>(v, f32::floor),
                |v| map::<Float64Type>(v, f64::floor),
            )
        } else if function.is::<CeilFunc>() {
            (
                |v| map::<Float32Type>(v, f32::ceil),
                |v| map::<Float64Type>(v, f64::ceil),
            )
        } else if function.is::<RoundFunc>() {
            (
                |v| map::<Float32Type>(v, f32::round),
                |v| map::<Float64Type>(v, f64::round),
            )
        } else {
            return Ok(Transformed::no(expr));
        };
        let kernel = match output {
            DataType::Float32 => single,
            DataType::Float64 => double,
            _ => return Ok(Transformed::no(expr)),
        };
        if !matches!(call.args(), [only] if only.data_type(schema)? == output) {
            return Ok(Transformed::no(expr));
        }
        let invoke = Arc::new(move |arguments: &[ColumnarValue]| {
            Ok(kernel(&ColumnarValue::values_to_arrays(arguments)?[0]).into())
        });
        let inputs = vec![output.clone()];
        let ours = create_udf(call.name(), inputs, output, Volatility::Immutable, invoke);
        Ok(Transformed::yes(Arc::new(ScalarFunctionExpr::new(
            call.name(),
            ours.into(),
            call.args().to_vec(),
            expr.return_field(schema)?,
            call.config_options().clone().into(),
        ))))
    });
    Ok(replaced?.data)
}

/// Float32 as float64.
pub(super) fn widened(values: &PrimitiveArray<Float32Type>) -> ArrayRef {
    let mut wide = Vec::with_capacity(values.len());
    vectorized(
        #[inline(always)]
        || wide.extend(values.values().iter().map(|value| f64::from(*value))),
    );
    Arc::new(PrimitiveArray::<Float64Type>::new(
        wide.into(),
        values.nulls().cloned(),
    ))
}

fn map<T: ArrowPrimitiveType>(
    values: &dyn Array,
    round: impl Fn(T::Native) -> T::Native,
) -> ArrayRef {
    let values = values.as_primitive::<T>();
    let mut rounded = values.values().to_vec();
    vectorized(
        #[inline(always)]
        || {
            for value in &mut rounded {
                *value = round(*value);
            }
        },
    );
    Arc::new(PrimitiveArray::<T>::new(
        rounded.into(),
        values.nulls().cloned(),
    ))
}
