//! One aggregate function and its argument.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Int64Array, UInt64Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, Float32Type, Float64Type, Int64Type};
use datafusion::functions_aggregate::average::Avg;
use datafusion::functions_aggregate::count::Count;
use datafusion::functions_aggregate::min_max::{Max, Min};
use datafusion::functions_aggregate::sum::Sum;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::expressions::{CastExpr, Column, Literal};
use serde::{Deserialize, Serialize};

use super::expressions::CellExprs;
use super::reduce::{CountValid, Reducer, fold};
use super::stretch::Stretch;
use crate::nd::broadcast::{Run, cell_count};
use crate::sql::corrections::{WIDE_SUM, beneath_comparable, beneath_extreme};
use crate::sql::physical_plan::points::{Loaded, PointsReader};
use crate::table::scan::{ColumnSource, ViewColumn};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum AggregateKind {
    Count,
    Sum,
    Avg,
    Min,
    Max,
}

impl AggregateKind {
    /// Recognized by type, since a host may give these names to functions of its own.
    pub(crate) fn of(call: &AggregateFunctionExpr) -> Option<Self> {
        let function = beneath_extreme(call.fun()).inner();
        let known = [
            (function.is::<Count>(), Self::Count),
            (function.is::<Sum>(), Self::Sum),
            (function.is::<Avg>(), Self::Avg),
            (function.is::<Min>(), Self::Min),
            (function.is::<Max>(), Self::Max),
        ];
        let is_plain = !call.is_distinct() && call.order_bys().is_empty();
        known
            .into_iter()
            .find_map(|(found, known)| (found && is_plain).then_some(known))
    }

    pub(super) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

enum Argument {
    /// A constant that is not null, as in `count(*)`.
    Always,
    /// A float variable, whose NaN the reducer skips.
    Floats(usize),
    /// Any expression, cast to the type that the reducer takes. NaN is a value here.
    Computed(CellExprs, DataType),
}

pub(super) struct Measure {
    function: AggregateKind,
    argument: Argument,
    /// The type of the argument as DataFusion sees it.
    data_type: DataType,
    reducer: Box<dyn Reducer>,
}

macro_rules! float_reducer {
    ($function:expr, $arrow:ty, $native:ty) => {{
        let is_number = |value: $native| !value.is_nan();
        let (least, greatest) = (<$native>::NEG_INFINITY, <$native>::INFINITY);
        match $function {
            AggregateKind::Min => {
                fold::<$arrow, $arrow>(greatest, is_number, |v| v, |a, b| if b < a { b } else { a })
            }
            AggregateKind::Max => {
                fold::<$arrow, $arrow>(least, is_number, |v| v, |a, b| if b > a { b } else { a })
            }
            AggregateKind::Count | AggregateKind::Sum | AggregateKind::Avg => {
                fold::<$arrow, Float64Type>(0.0, is_number, f64::from, |a, b| a + b)
            }
        }
    }};
}

impl Measure {
    pub(super) const BYTES_PER_GROUP: usize = 16;

    /// Fails for an argument that is not supported here.
    pub(super) fn new(
        function: AggregateKind,
        expr: &Arc<dyn PhysicalExpr>,
        outputs: &[ViewColumn],
    ) -> Result<Self> {
        use DataType::{Date32, Date64, Duration, Float32, Float64, Int64, Timestamp, UInt64};
        let data_type = expr.data_type(&ViewColumn::schema(outputs))?;
        let computed = |input: DataType| -> Result<Argument> {
            Ok(Argument::Computed(
                CellExprs::new(std::slice::from_ref(expr), outputs)?,
                input,
            ))
        };
        let is_constant = expr
            .downcast_ref::<Literal>()
            .is_some_and(|literal| !literal.value().is_null());
        let orders_as_int64 = matches!(data_type, Timestamp(..) | Duration(_) | Date32 | Date64)
            || (data_type.is_integer() && data_type != UInt64);
        let variable = float_variable(beneath_comparable(expr), outputs);
        let (argument, reducer): (_, Box<dyn Reducer>) = match (function, variable, &data_type) {
            (_, Some((column, Float32)), _) => (
                Argument::Floats(column),
                float_reducer!(function, Float32Type, f32),
            ),
            (_, Some((column, _)), _) => (
                Argument::Floats(column),
                float_reducer!(function, Float64Type, f64),
            ),
            (AggregateKind::Count, ..) if is_constant => {
                (Argument::Always, Box::<CountValid>::default())
            }
            (AggregateKind::Count, ..) => {
                (computed(data_type.clone())?, Box::<CountValid>::default())
            }
            (AggregateKind::Sum | AggregateKind::Avg, _, Float64) => (
                computed(Float64)?,
                fold::<Float64Type, Float64Type>(0.0, |_| true, |v| v, |a, b| a + b),
            ),
            (AggregateKind::Sum, _, Int64) => (
                computed(Int64)?,
                fold::<Int64Type, Int64Type>(0, |_| true, |v| v, i64::wrapping_add),
            ),
            (AggregateKind::Sum, ..) if let Some(narrow) = widened_int64(expr, outputs) => (
                Argument::Computed(
                    CellExprs::new(std::slice::from_ref(narrow), outputs)?,
                    Int64,
                ),
                fold::<Int64Type, Decimal128Type>(0, |_| true, i128::from, i128::wrapping_add),
            ),
            (AggregateKind::Sum, ..) if data_type == WIDE_SUM => (
                computed(WIDE_SUM)?,
                fold::<Decimal128Type, Decimal128Type>(0, |_| true, |v| v, i128::wrapping_add),
            ),
            (AggregateKind::Min, ..) if orders_as_int64 => (
                computed(Int64)?,
                fold::<Int64Type, Int64Type>(i64::MAX, |_| true, |v| v, i64::min),
            ),
            (AggregateKind::Max, ..) if orders_as_int64 => (
                computed(Int64)?,
                fold::<Int64Type, Int64Type>(i64::MIN, |_| true, |v| v, i64::max),
            ),
            _ => {
                return Err(Error::Internal(format!(
                    "a scan has no {} of {data_type}",
                    function.name()
                )));
            }
        };
        Ok(Self {
            function,
            argument,
            data_type,
            reducer,
        })
    }

    pub(super) fn update(
        &mut self,
        reader: &PointsReader,
        loaded: &Loaded,
        runs: &[Run],
        stretches: &[Stretch],
        groups: usize,
    ) -> Result<()> {
        let values: ArrayRef = match &self.argument {
            Argument::Always => Arc::new(BooleanArray::new(
                BooleanBuffer::new_unset(cell_count(runs)),
                None,
            )),
            Argument::Floats(column) => loaded.column_with_nan(reader.outputs[*column], runs)?,
            Argument::Computed(expr, input) => {
                cast(&expr.evaluate(reader, loaded, runs)?[0], input)?
            }
        };
        self.reducer.update(&values, stretches, groups);
        Ok(())
    }

    /// The state columns of the function.
    pub(super) fn finish(self) -> Result<Vec<ArrayRef>> {
        let (results, counts) = self.reducer.finish();
        Ok(match self.function {
            AggregateKind::Count => vec![Arc::new(Int64Array::from_iter_values(
                counts.iter().map(|n| *n as i64),
            ))],
            AggregateKind::Avg => {
                let counts = UInt64Array::new(counts.into(), results.nulls().cloned());
                vec![Arc::new(counts), results]
            }
            AggregateKind::Sum if self.data_type == WIDE_SUM => {
                let sums = results.as_primitive::<Decimal128Type>().clone();
                vec![Arc::new(sums.with_data_type(WIDE_SUM))]
            }
            AggregateKind::Sum | AggregateKind::Min | AggregateKind::Max => {
                vec![cast(&results, &self.data_type)?]
            }
        })
    }
}

/// The argument of `expr`, if that is an int64 which is cast to be summed without overflow.
fn widened_int64<'a>(
    expr: &'a Arc<dyn PhysicalExpr>,
    outputs: &[ViewColumn],
) -> Option<&'a Arc<dyn PhysicalExpr>> {
    let cast = expr.downcast_ref::<CastExpr>()?;
    let from = cast.expr().data_type(&ViewColumn::schema(outputs)).ok()?;
    (from == DataType::Int64 && *cast.cast_type() == WIDE_SUM).then(|| cast.expr())
}

/// The output column and its type, if `expr` is a float variable, perhaps widened to float64.
fn float_variable<'a>(
    expr: &Arc<dyn PhysicalExpr>,
    outputs: &'a [ViewColumn],
) -> Option<(usize, &'a DataType)> {
    let widened = expr
        .downcast_ref::<CastExpr>()
        .filter(|cast| *cast.cast_type() == DataType::Float64);
    let index = widened
        .map_or(expr, CastExpr::expr)
        .downcast_ref::<Column>()?
        .index();
    let ViewColumn { field, source } = outputs.get(index)?;
    let is_float = matches!(field.data_type(), DataType::Float32 | DataType::Float64);
    (is_float && matches!(source, ColumnSource::Elements { .. }))
        .then(|| (index, field.data_type()))
}
