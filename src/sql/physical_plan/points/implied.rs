//! What a condition in DataFusion's physical form implies about one variable, or the coarse ones.

use std::sync::Arc;

use arrow::array::Array;
use arrow::datatypes::{DataType, Schema};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{ColumnarValue, Operator};
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_expr::expressions::{
    BinaryExpr, CastExpr, Column, InListExpr, IsNotNullExpr, IsNullExpr,
};

use crate::nd::any::{Order, ValueSet};
use crate::nd::batch_of;
use crate::sql::corrections::beneath_comparable;
use crate::sql::physical_plan::formulas::{Expression, columns_of, is_coarse};
use crate::table::predicate::{ElementTest, compares_alike};
use crate::table::scan::{ColumnSource, ViewColumn};

/// What a variable may be in a cell that matches.
#[derive(Clone, Debug)]
pub(super) struct Allowed {
    pub values: ValueSet,
    pub or_null: bool,
}

/// The position of the variable that `expr` is, perhaps in a form that changes no comparison.
pub(crate) fn variable_of(expr: &Expression, columns: &[ViewColumn]) -> Option<usize> {
    let expr = beneath_comparable(expr);
    let cast = expr.downcast_ref::<CastExpr>();
    let bare = beneath_comparable(cast.map_or(expr, CastExpr::expr));
    let position = bare.downcast_ref::<Column>()?.index();
    let ViewColumn { field, source } = &columns[position];
    let is_alike = cast.is_none_or(|cast| compares_alike(field.data_type(), cast.cast_type()));
    (is_alike && matches!(source, ColumnSource::Elements { .. })).then_some(position)
}

/// The value of an expression without columns, such as a subquery that has run.
pub(super) fn constant(expr: &Expression) -> Option<ScalarValue> {
    if !columns_of(expr).is_empty() {
        return None;
    }
    let row = batch_of(Schema::empty().into(), Vec::new(), 1).ok()?;
    match expr.evaluate(&row).ok()? {
        ColumnarValue::Scalar(value) => Some(value),
        ColumnarValue::Array(values) => ScalarValue::try_from_array(&values, 0).ok(),
    }
}

/// The sides of `condition`, and whether both must hold, if it is an `AND` or an `OR`.
fn sides(condition: &Expression) -> Option<([&Expression; 2], bool)> {
    let binary = condition.downcast_ref::<BinaryExpr>()?;
    let is_logic = binary.op().is_logic_operator();
    is_logic.then(|| {
        (
            [binary.left(), binary.right()],
            *binary.op() == Operator::And,
        )
    })
}

/// What `condition` allows the variable at `position` of `columns` to be. `None` for anything.
pub(super) fn allowed(
    condition: &Expression,
    columns: &[ViewColumn],
    position: usize,
) -> Option<Allowed> {
    let Some((sides, is_and)) = sides(condition) else {
        return allowed_by_test(condition, columns, position);
    };
    match (sides.map(|side| allowed(side, columns, position)), is_and) {
        ([Some(a), Some(b)], true) => Some(Allowed {
            values: a.values.intersection(&b.values),
            or_null: a.or_null && b.or_null,
        }),
        ([Some(a), Some(b)], false) => Some(Allowed {
            values: a.values.union(&b.values),
            or_null: a.or_null || b.or_null,
        }),
        ([a, b], true) => a.or(b),
        (_, false) => None,
    }
}

fn allowed_by_test(test: &Expression, columns: &[ViewColumn], position: usize) -> Option<Allowed> {
    let data_type = columns[position].field.data_type();
    let is_ours = |expr: &Expression| variable_of(expr, columns) == Some(position);
    let allow = |values: ValueSet, or_null| Some(Allowed { values, or_null });
    if let Some(value) = constant(test) {
        let none = ValueSet::none(data_type).ok()?;
        return allow(none, false).filter(|_| value != true.into());
    } else if let Some(test) = test.downcast_ref::<IsNullExpr>() {
        return allow(ValueSet::none(data_type).ok()?, true).filter(|_| is_ours(test.arg()));
    } else if let Some(test) = test.downcast_ref::<IsNotNullExpr>() {
        return allow(ValueSet::all(data_type).ok()?, false).filter(|_| is_ours(test.arg()));
    } else if let Some(test) = test.downcast_ref::<BinaryExpr>() {
        let (operator, operand) = match is_ours(test.left()) {
            true => (*test.op(), test.right()),
            false if is_ours(test.right()) => (test.op().swap()?, test.left()),
            false => return None,
        };
        let test = ElementTest::of_operator(operator)?;
        return allow(passing(test, data_type, &[constant(operand)?])?, false);
    }
    let list = test
        .downcast_ref::<InListExpr>()
        .filter(|it| !it.negated())?;
    // A join on several keys lists structs of them.
    let call = list.expr().downcast_ref::<ScalarFunctionExpr>();
    let field = match call.filter(|call| call.name() == "struct") {
        Some(call) => Some(call.args().iter().position(is_ours)?),
        None if is_ours(list.expr()) => None,
        None => return None,
    };
    let member = |member: &Expression| match (constant(member)?, field) {
        (ScalarValue::Struct(keys), Some(field)) if keys.is_valid(0) => {
            ScalarValue::try_from_array(keys.columns().get(field)?, 0).ok()
        }
        (value, field) => field.is_none().then_some(value),
    };
    let members: Vec<_> = list.list().iter().map(member).collect::<Option<_>>()?;
    let or_null = field.is_some() && members.iter().any(ScalarValue::is_null);
    let test = ElementTest::In { negated: false };
    allow(passing(test, data_type, &members)?, or_null)
}

/// The values that pass in either order of floats, since the session may use either.
fn passing(test: ElementTest, data_type: &DataType, operands: &[ScalarValue]) -> Option<ValueSet> {
    let in_order = |order| match test.passing(data_type, operands, order).ok()? {
        Some(values) => Some(values),
        None => ValueSet::none(data_type).ok(),
    };
    Some(in_order(Order::Ieee)?.union(&in_order(Order::Total)?))
}

/// A condition on the coarse columns that holds wherever `condition` does. `None` if there is
/// none, or if [`allowed`] tells about as much.
pub(super) fn on_coarse(condition: &Expression, columns: &[ViewColumn]) -> Option<Expression> {
    fn is_told(part: &Expression, columns: &[ViewColumn]) -> bool {
        match sides(part) {
            Some((sides, _)) => sides.iter().all(|side| is_told(side, columns)),
            None => (columns_of(part).iter()).all(|it| allowed(part, columns, *it).is_some()),
        }
    }
    fn relaxed(part: &Expression, columns: &[ViewColumn]) -> Option<Expression> {
        let Some((sides, is_and)) = sides(part) else {
            let is_kept = columns_of(part).iter().all(|it| is_coarse(&columns[*it]));
            return is_kept.then(|| part.clone());
        };
        let operator = if is_and { Operator::And } else { Operator::Or };
        match sides.map(|side| relaxed(side, columns)) {
            [Some(a), Some(b)] => Some(Arc::new(BinaryExpr::new(a, operator, b))),
            [a, b] => a.or(b).filter(|_| is_and),
        }
    }
    relaxed(condition, columns).filter(|it| !is_told(it, columns))
}
