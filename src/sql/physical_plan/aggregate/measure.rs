//! Chooses the kernel of an aggregate function, and feeds it.

use arrow::array::{ArrayRef, BooleanArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Decimal128Type, Float32Type, Float64Type, Int64Type, Schema};
use datafusion::functions_aggregate::average::Avg;
use datafusion::functions_aggregate::correlation::Correlation;
use datafusion::functions_aggregate::count::Count;
use datafusion::functions_aggregate::covariance::{CovariancePopulation, CovarianceSample};
use datafusion::functions_aggregate::min_max::{Max, Min};
use datafusion::functions_aggregate::regr::Regr;
use datafusion::functions_aggregate::stddev::{Stddev, StddevPop};
use datafusion::functions_aggregate::sum::Sum;
use datafusion::functions_aggregate::variance::{VariancePopulation, VarianceSample};
use datafusion::physical_expr::expressions::{CastExpr, Column};

use super::accumulator::accumulator;
use super::aggregation::Call;
use super::moments::{Moment, Moments};
use super::numbers::Numbers;
use super::reduce::{CountValid, Output, Reducer, fold};
use crate::Result;
use crate::sql::corrections::{WIDE_SUM, beneath_comparable};
use crate::sql::physical_plan::formulas::{Cells, Computed, Expression, Formula, Formulas, Inputs};
use crate::sql::physical_plan::points::Cursor;
use crate::table::predicate::is_true;
use crate::table::scan::{ColumnSource, ViewColumn};

#[derive(Clone, Copy)]
enum Argument {
    /// A float variable, whose NaN the kernel skips.
    Floats(usize),
    /// Any expression. NaN is a value here.
    Computed(Formula),
}

/// One aggregate function while it runs.
pub(super) struct Measure {
    arguments: Vec<Argument>,
    filter: Option<Formula>,
    pub reducer: Box<dyn Reducer>,
}

impl Measure {
    /// `call` is over `inputs`. What it needs of them is added to `formulas`.
    pub(super) fn new(
        call: &Call,
        has_keys: bool,
        inputs: &Inputs,
        formulas: &mut Formulas,
    ) -> Result<Self> {
        let filter = call.filter.as_ref().map(|it| formulas.add(it, inputs));
        let filter = filter.transpose()?;
        let (reducer, arguments) =
            if let Some((reducer, variable)) = of_floats(call, inputs.columns) {
                (reducer, vec![Argument::Floats(formulas.column(variable))])
            } else {
                let (reducer, arguments) = match kernel(call, has_keys, &inputs.schema)? {
                    Some(ours) => ours,
                    None => (accumulator(&call.function, has_keys)?, &call.arguments[..]),
                };
                let add = |expr| formulas.add(expr, inputs).map(Argument::Computed);
                (reducer, arguments.iter().map(add).collect::<Result<_>>()?)
            };
        Ok(Self {
            arguments,
            filter,
            reducer,
        })
    }

    /// Adds `cells`, which are in `groups`. There are `count` groups.
    pub(super) fn update(
        &mut self,
        cursor: &mut Cursor,
        cells: &mut Cells,
        groups: &Numbers,
        count: usize,
    ) -> Result<()> {
        let taken = self.filter.map(|filter| cursor.value(cells, filter));
        let taken = taken.map(|taken| is_true(taken?.into(), cells.len));
        let taken = taken.transpose()?;
        let values = self.arguments.iter();
        let values = values.map(|argument| argument.values(cursor, cells, taken.as_ref()));
        let values = values.collect::<Result<Vec<_>>>()?;
        self.reducer.update(&values, taken.as_ref(), groups, count)
    }
}

impl Argument {
    /// Only a cell that is `taken` can cause an error.
    fn values(
        self,
        cursor: &mut Cursor,
        cells: &mut Cells,
        taken: Option<&BooleanBuffer>,
    ) -> Result<ArrayRef> {
        let Cursor {
            loaded, computed, ..
        } = cursor;
        let (formula, taken) = match (self, taken) {
            (Self::Floats(column), _) => return Computed::floats(loaded, cells, column),
            (Self::Computed(formula), None) => return computed.value(loaded, cells, formula),
            (Self::Computed(formula), Some(taken)) => (formula, taken),
        };
        if let Some(values) = computed.attempt(loaded, cells, formula) {
            return Ok(values);
        }
        let (expr, inputs) = computed.as_written(loaded, cells, formula)?;
        let values = expr.evaluate_selection(&inputs, &BooleanArray::from(taken.clone()))?;
        Ok(values.into_array(cells.len)?)
    }
}

/// The state of `call`, if it is one of the five simple functions.
fn output(call: &Call) -> Option<Output> {
    if call.is::<Count>() {
        return Some(Output::Count);
    } else if call.is::<Avg>() {
        return Some(Output::Mean);
    }
    let is_value = call.is::<Sum>() || call.is::<Min>() || call.is::<Max>();
    is_value.then(|| Output::Value(call.function.field().data_type().clone()))
}

/// The kernel and the variable, if `call` is a simple function of a float variable, which may be
/// widened to float64.
fn of_floats<'a>(
    call: &Call,
    columns: &'a [ViewColumn],
) -> Option<(Box<dyn Reducer>, &'a ViewColumn)> {
    let ([argument], output) = (&call.arguments[..], output(call)?) else {
        return None;
    };
    let argument = beneath_comparable(argument);
    let widened = argument.downcast_ref::<CastExpr>();
    let widened = widened.filter(|cast| *cast.cast_type() == DataType::Float64);
    let bare = widened.map_or(argument, CastExpr::expr);
    let variable = &columns[bare.downcast_ref::<Column>()?.index()];
    macro_rules! reducer {
        ($arrow:ty, $native:ty) => {{
            let is_number = |value: $native| !value.is_nan();
            if call.is::<Min>() {
                let least = |a, b| if b < a { b } else { a };
                fold::<$arrow, $arrow>(output, <$native>::INFINITY, is_number, |v| v, least)
            } else if call.is::<Max>() {
                let greatest = |a, b| if b > a { b } else { a };
                fold::<$arrow, $arrow>(output, <$native>::NEG_INFINITY, is_number, |v| v, greatest)
            } else {
                fold::<$arrow, Float64Type>(output, 0.0, is_number, f64::from, |a, b| a + b)
            }
        }};
    }
    let reducer = match (variable.field.data_type(), &variable.source) {
        (DataType::Float32, ColumnSource::Elements { .. }) => reducer!(Float32Type, f32),
        (DataType::Float64, ColumnSource::Elements { .. }) => reducer!(Float64Type, f64),
        _ => return None,
    };
    Some((reducer, variable))
}

/// A reducer, and the arguments that it takes.
type Kernel<'a> = (Box<dyn Reducer>, &'a [Expression]);

/// Our kernel for `call`, if we have one that pays.
fn kernel<'a>(call: &'a Call, has_keys: bool, schema: &Schema) -> Result<Option<Kernel<'a>>> {
    use DataType::{Date32, Date64, Duration, Float64, Int64, Timestamp, UInt64};
    let arguments = &call.arguments[..];
    if call.is::<Count>() {
        let tested = if call.counts_rows() { &[] } else { arguments };
        return Ok(Some((Box::<CountValid>::default(), tested)));
    }
    let ([argument], Some(output)) = (arguments, output(call)) else {
        return Ok(moments(call, has_keys).map(|reducer| (reducer, arguments)));
    };
    let data_type = argument.data_type(schema)?;
    let orders_as_int64 = matches!(data_type, Timestamp(..) | Duration(_) | Date32 | Date64)
        || (data_type.is_integer() && data_type != UInt64);
    let (is_min, is_max, is_sum) = (call.is::<Min>(), call.is::<Max>(), call.is::<Sum>());
    let reducer = match data_type {
        Float64 if !is_min && !is_max => {
            fold::<Float64Type, Float64Type>(output, 0.0, |_| true, |v| v, |a, b| a + b)
        }
        Int64 if is_sum => {
            fold::<Int64Type, Int64Type>(output, 0, |_| true, |v| v, i64::wrapping_add)
        }
        // An int64 that is cast to be summed without overflow.
        WIDE_SUM
            if is_sum
                && let Some(cast) = argument.downcast_ref::<CastExpr>()
                && cast.expr().data_type(schema)? == Int64 =>
        {
            let (widen, add) = (i128::from, i128::wrapping_add);
            let reducer = fold::<Int64Type, Decimal128Type>(output, 0, |_| true, widen, add);
            return Ok(Some((reducer, std::slice::from_ref(cast.expr()))));
        }
        _ if is_min && orders_as_int64 => {
            fold::<Int64Type, Int64Type>(output, i64::MAX, |_| true, |v| v, i64::min)
        }
        _ if is_max && orders_as_int64 => {
            fold::<Int64Type, Int64Type>(output, i64::MIN, |_| true, |v| v, i64::max)
        }
        _ => return Ok(None),
    };
    Ok(Some((reducer, arguments)))
}

fn moments(call: &Call, has_keys: bool) -> Option<Box<dyn Reducer>> {
    use Moment::{Mean, Products, Squares};
    let is_spread = call.is::<Stddev>()
        || call.is::<StddevPop>()
        || call.is::<VarianceSample>()
        || call.is::<VariancePopulation>();
    Some(if is_spread {
        Moments::<1>::boxed(&[Mean(0), Squares(0)])
    } else if call.is::<CovarianceSample>() || call.is::<CovariancePopulation>() {
        Moments::<2>::boxed(&[Mean(0), Mean(1), Products])
    } else if call.is::<Regr>() {
        Moments::<2>::boxed(&[Mean(1), Mean(0), Squares(1), Squares(0), Products])
    } else if call.is::<Correlation>() && !has_keys {
        // With keys, DataFusion's state has plain sums, and its kernel no division.
        Moments::<2>::boxed(&[Mean(0), Squares(0), Mean(1), Squares(1), Products])
    } else {
        return None;
    })
}
