//! Kernels that reduce the elements of each row. NaN and null elements do not count.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowNativeTypeOp, AsArray, ListArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Float16Type, Float32Type, Float64Type, Int64Type, UInt64Type,
};
use datafusion::common::{Result, plan_err};

use super::operands::{cast, child, item_type, span};
use crate::nd::{self, VALUES};

/// Which elements are neither null nor NaN. `None` means all.
pub(super) fn present(values: &dyn Array) -> Option<NullBuffer> {
    fn numbers<T: ArrowPrimitiveType>(
        values: &dyn Array,
        is_nan: impl Fn(T::Native) -> bool,
    ) -> NullBuffer {
        let values = values.as_primitive::<T>().values();
        BooleanBuffer::collect_bool(values.len(), |index| !is_nan(values[index])).into()
    }
    let numbers = match values.data_type() {
        DataType::Float16 => Some(numbers::<Float16Type>(values, half::f16::is_nan)),
        DataType::Float32 => Some(numbers::<Float32Type>(values, f32::is_nan)),
        DataType::Float64 => Some(numbers::<Float64Type>(values, f64::is_nan)),
        _ => None,
    };
    NullBuffer::union(values.logical_nulls().as_ref(), numbers.as_ref())
}

/// The type of `nd_min` and `nd_max`.
pub(super) fn bound_type(types: &[DataType]) -> Result<DataType> {
    let values = item_type(&types[0], VALUES)?;
    if !nd::has_bounds(values) && values != &DataType::Boolean {
        return plan_err!("values of type {values} have no order");
    }
    Ok(values.clone())
}

/// The least and the greatest element of each row.
pub(super) fn bounds(variable: &dyn Array) -> Result<(ArrayRef, ArrayRef)> {
    let values = child(variable, VALUES)?;
    let value_type = values.value_type();
    let (min, max) = if value_type == DataType::Boolean {
        let bytes = cast(&values, &DataType::new_list(DataType::UInt8, true))?;
        nd::bounds(bytes.as_list())?
    } else {
        nd::bounds(&values)?
    };
    let absent = arrow::compute::is_null(&values)?;
    let finish = |bound: ArrayRef| -> Result<ArrayRef> {
        let bound = positive_zeros(cast(&bound, &value_type)?);
        Ok(arrow::compute::nullif(&bound, &absent)?)
    };
    Ok((finish(min)?, finish(max)?))
}

/// Stats widen a zero bound to -0.0, which DataFusion would then hold to be less than 0.
fn positive_zeros(bounds: ArrayRef) -> ArrayRef {
    fn add_zero<T: ArrowPrimitiveType>(bounds: &dyn Array) -> ArrayRef {
        let bounds = bounds.as_primitive::<T>();
        Arc::new(bounds.unary::<_, T>(|bound| bound.add_wrapping(T::Native::ZERO)))
    }
    match bounds.data_type() {
        DataType::Float16 => add_zero::<Float16Type>(&bounds),
        DataType::Float32 => add_zero::<Float32Type>(&bounds),
        DataType::Float64 => add_zero::<Float64Type>(&bounds),
        _ => bounds,
    }
}

/// The sum and the number of the elements of each row, or `None` where it has none.
pub(super) type Totals<T> = Vec<Option<(T, usize)>>;

/// Totals of floats, added as float64.
pub(super) fn float_totals(list: &ListArray) -> Result<Totals<f64>> {
    let number = |value: f64| (!value.is_nan()).then_some(value);
    Ok(match list.value_type() {
        DataType::Float32 => totals::<Float32Type, _>(list, list.values(), |v| number(v.into())),
        _ => totals::<Float64Type, _>(list, &cast(list.values(), &DataType::Float64)?, number),
    })
}

/// Exact totals of integers, booleans and times.
pub(super) fn integer_totals(list: &ListArray) -> Result<Totals<i128>> {
    Ok(match list.value_type() {
        DataType::UInt64 => totals::<UInt64Type, _>(list, list.values(), |v| Some(v.into())),
        _ => {
            let values = cast(list.values(), &DataType::Int64)?;
            totals::<Int64Type, _>(list, &values, |v| Some(v.into()))
        }
    })
}

fn totals<T: ArrowPrimitiveType, S: Default + std::ops::Add<Output = S>>(
    list: &ListArray,
    values: &dyn Array,
    term: impl Fn(T::Native) -> Option<S>,
) -> Totals<S> {
    let values = values.as_primitive::<T>();
    let total = |row| {
        let (sum, count) = span(list, row)
            .filter(|&index| values.is_valid(index))
            .filter_map(|index| term(values.value(index)))
            .fold((S::default(), 0), |(sum, n), term| (sum + term, n + 1));
        (count > 0).then_some((sum, count))
    };
    (0..list.len())
        .map(|row| list.is_valid(row).then(|| total(row)).flatten())
        .collect()
}
