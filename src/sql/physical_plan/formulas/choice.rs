//! `CASE` without DataFusion's filtering and merging of each branch.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, BooleanArray, PrimitiveArray,
    downcast_primitive_array, make_array,
};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{DataType, Schema};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result as DataFusionResult, ScalarValue};
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_expr::expressions::{CaseExpr, LikeExpr, Literal, lit};

use super::inspect::{Expression, repeats};
use crate::sql::corrections::beneath_comparable;
use crate::table::scan::ViewColumn;
use crate::{Error, Result};

/// `expr` with each test of a choice of texts turned into a choice of tests, so that flags stay codes.
pub(super) fn with_tests_in_branches(expr: Expression, schema: &Schema) -> Result<Expression> {
    let rewritten = expr.transform_up(|expr| {
        let arguments: Vec<_> = expr.children().into_iter().cloned().collect();
        let mut varying = (0..arguments.len()).filter(|it| !arguments[*it].is::<Literal>());
        let (Some(position), None) = (varying.next(), varying.next()) else {
            return Ok(Transformed::no(expr));
        };
        let Some(case) = arguments[position].downcast_ref::<CaseExpr>() else {
            return Ok(Transformed::no(expr));
        };
        let (text, result) = (
            arguments[position].data_type(schema)?,
            expr.data_type(schema)?,
        );
        if !text.is_string() || result != DataType::Boolean || expr.is::<CaseExpr>() {
            return Ok(Transformed::no(expr));
        }
        let test = |branch: &Expression| {
            let mut arguments = arguments.clone();
            arguments[position] = branch.clone();
            expr.clone().with_new_children(arguments)
        };
        let null = lit(ScalarValue::try_from(text)?);
        let whens = case.when_then_expr().iter();
        let whens = whens.map(|(when, then)| Ok((when.clone(), test(then)?)));
        Ok(Transformed::yes(Arc::new(CaseExpr::try_new(
            case.expr().cloned(),
            whens.collect::<DataFusionResult<_>>()?,
            Some(test(case.else_expr().unwrap_or(&null))?),
        )?)))
    });
    Ok(rewritten?.data)
}

/// Whether to compute all branches of `case` in every cell, and then [`choose`].
pub(super) fn is_eager(case: &CaseExpr, columns: &[ViewColumn], schema: &Schema) -> Result<bool> {
    let (whens, thens): (Vec<_>, Vec<_>) = case.when_then_expr().iter().cloned().unzip();
    let thens: Vec<_> = thens.into_iter().chain(case.else_expr().cloned()).collect();
    let result = thens[0].data_type(schema)?;
    let are = |parts: &[Expression], wanted: &DataType| {
        let mut parts = parts.iter();
        parts.all(|it| is_cheap(it, columns) && it.data_type(schema).is_ok_and(|it| it == *wanted))
    };
    Ok(case.expr().is_none()
        && (result.is_primitive() || result == DataType::Boolean)
        && are(&whens, &DataType::Boolean)
        && are(&thens, &result))
}

fn is_cheap(expr: &Expression, columns: &[ViewColumn]) -> bool {
    let expr = beneath_comparable(expr);
    let is_costly = expr.is::<ScalarFunctionExpr>() || expr.is::<LikeExpr>();
    repeats(expr, columns) || (!is_costly && expr.children().iter().all(|it| is_cheap(it, columns)))
}

/// `then` where the bit is set, and elsewhere `otherwise`, or else NULL.
pub(super) fn choose(
    when: &BooleanBuffer,
    then: &dyn Array,
    otherwise: Option<&dyn Array>,
) -> Result<ArrayRef> {
    let valid = |array: &dyn Array, chosen: &BooleanBuffer| match array.nulls() {
        Some(nulls) => nulls.inner() & chosen,
        None => chosen.clone(),
    };
    let Some(otherwise) = otherwise else {
        let nulls = Some(NullBuffer::new(valid(then, when)));
        let data = then.to_data().into_builder().nulls(nulls);
        return Ok(make_array(data.build()?));
    };
    let unless = !when;
    let nulls = NullBuffer::new(&valid(then, when) | &valid(otherwise, &unless));
    let nulls = Some(nulls).filter(|nulls| nulls.null_count() > 0);
    downcast_primitive_array!(
        then => Ok(blend(when, then, otherwise.as_primitive(), nulls)),
        DataType::Boolean => {
            let (then, otherwise) = (then.as_boolean().values(), otherwise.as_boolean().values());
            Ok(Arc::new(BooleanArray::new(&(then & when) | &(otherwise & &unless), nulls)))
        }
        other => Err(Error::Internal(format!("no choice among values of {other}")))
    )
}

fn blend<T: ArrowPrimitiveType>(
    when: &BooleanBuffer,
    then: &PrimitiveArray<T>,
    otherwise: &PrimitiveArray<T>,
    nulls: Option<NullBuffer>,
) -> ArrayRef {
    let mut values = Vec::with_capacity(then.len());
    let blocks = then.values().chunks(64).zip(otherwise.values().chunks(64));
    for (bits, (then, otherwise)) in when.bit_chunks().iter_padded().zip(blocks) {
        let pairs = otherwise.iter().zip(then).enumerate();
        match bits {
            0 => values.extend_from_slice(otherwise),
            u64::MAX => values.extend_from_slice(then),
            _ => values.extend(pairs.map(|(bit, (a, b))| [*a, *b][(bits >> bit & 1) as usize])),
        }
    }
    let blended = PrimitiveArray::<T>::new(values.into(), nulls);
    Arc::new(blended.with_data_type(then.data_type().clone()))
}
