//! DataFusion compares floats by their bits: −0.0 is below 0.0, and a NaN with the sign bit, as
//! `0.0 / 0.0` gives, is below everything.
//!
//! So whatever is compared, joined, grouped or sorted first passes through a function that leaves
//! one zero and one NaN. That NaN equals itself and is above all numbers, as in PostgreSQL.

use std::mem::take;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, make_array};
use arrow::datatypes::{ArrowNativeTypeOp, DataType, Float16Type, Float32Type, Float64Type};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, JoinConstraint, Result, ScalarValue};
use datafusion::logical_expr::expr::{AggregateFunction, Sort};
use datafusion::logical_expr::utils::{conjunction, split_conjunction, split_conjunction_owned};
use datafusion::logical_expr::{
    Distinct, Expr, ExprSchemable, Filter, LogicalPlan, Operator, ScalarUDF, lit,
};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use half::f16;

use super::hidden_function::{HiddenFunction, Kernel};
use super::rewriting::{
    NodeRewrite, compared, compared_with_subquery, input_schema, is_comparison, is_subquery,
    map_columns, map_member, rewrite_parts, tied_to_outer, under_its_name,
};
use crate::nd::{self, simd::vectorized};

const COMPARABLE: HiddenFunction = HiddenFunction {
    simplify,
    ..HiddenFunction::new("__comparable", Kernel::OneArray(one_zero_and_nan))
};

/// The functions that compare their arguments, or the elements of those.
const COMPARING: &str = "min max median percentile_cont approx_distinct approx_median \
    approx_percentile_cont nullif greatest least array_has array_has_all array_has_any \
    array_position array_positions array_min array_max array_sort array_distinct array_union \
    array_intersect array_except array_remove array_remove_n array_remove_all array_replace \
    array_replace_n array_replace_all";

pub(super) const RULE: NodeRewrite = NodeRewrite {
    name: "lance_nd_float_order",
    rewrite: |node| {
        with_comparable_keys(rewrite_parts(node, may_compare, with_comparable_operands)?)
    },
};

pub(super) fn function() -> Arc<ScalarUDF> {
    COMPARABLE.udf()
}

fn one_zero_and_nan(array: &ArrayRef) -> Result<ArrayRef> {
    Ok(match array.data_type() {
        DataType::Float16 => floats::<Float16Type>(array, f16::NAN),
        DataType::Float32 => floats::<Float32Type>(array, f32::NAN),
        DataType::Float64 => floats::<Float64Type>(array, f64::NAN),
        nested if holds_floats(nested) => {
            let data = array.to_data();
            let children = data.child_data().iter().cloned().map(make_array);
            let children = children.map(|child| Ok(one_zero_and_nan(&child)?.to_data()));
            let children = children.collect::<Result<_>>()?;
            make_array(data.into_builder().child_data(children).build()?)
        }
        _ => Arc::clone(array),
    })
}

fn floats<T: ArrowPrimitiveType>(array: &ArrayRef, nan: T::Native) -> ArrayRef {
    let zero = T::Native::ZERO;
    let mend = |value: T::Native| match value.partial_cmp(&zero) {
        Some(_) => value.add_wrapping(zero),
        None => nan,
    };
    let values = array.as_primitive::<T>();
    vectorized(
        #[inline(always)]
        || {
            let all = values.values().iter();
            match all.fold(true, |same, value| same & mend(*value).is_eq(*value)) {
                true => Arc::clone(array),
                false => Arc::new(values.unary::<_, T>(mend)),
            }
        },
    )
}

/// A whole variable does not count: `DISTINCT` must hand its values on bit for bit.
fn holds_floats(data_type: &DataType) -> bool {
    use DataType::{Dictionary, FixedSizeList, LargeList, List, Struct};
    match data_type {
        List(item) | LargeList(item) | FixedSizeList(item, _) => holds_floats(item.data_type()),
        Struct(fields) if nd::value_type(data_type).is_none() => {
            fields.iter().any(|field| holds_floats(field.data_type()))
        }
        Dictionary(_, values) => holds_floats(values),
        other => other.is_floating(),
    }
}

fn simplify(argument: &Expr) -> Option<Expr> {
    match argument {
        _ if COMPARABLE.argument(argument).is_some() => Some(argument.clone()),
        // `floor` makes no −0.0 of its own, and DataFusion turns a test of it into a range.
        Expr::ScalarFunction(call) if call.name() == "floor" => {
            let arguments = call.args.iter().map(|it| COMPARABLE.of(it.clone()));
            Some(call.func.call(arguments.collect()))
        }
        _ => None,
    }
}

fn comparable(expr: Expr, schema: &DFSchema) -> Expr {
    let type_of = |expr: &Expr| expr.get_type(schema).unwrap_or(DataType::Null);
    match expr {
        Expr::Alias(mut alias) => {
            *alias.expr = comparable(*alias.expr, schema);
            Expr::Alias(alias)
        }
        Expr::Cast(ref cast) if type_of(&cast.expr).is_integer() => expr,
        _ if COMPARABLE.argument(&expr).is_none() && holds_floats(&type_of(&expr)) => {
            COMPARABLE.of(expr)
        }
        _ => expr,
    }
}

fn make_comparable<'a>(exprs: impl IntoIterator<Item = &'a mut Expr>, schema: &DFSchema) {
    for expr in exprs {
        *expr = comparable(take(expr), schema);
    }
}

fn sort_keys(order: &mut [Sort]) -> impl Iterator<Item = &mut Expr> {
    order.iter_mut().map(|sort| &mut sort.expr)
}

/// The columns by which `plan` is tied to an outer query. Joining it needs them as they are.
fn correlated_columns(plan: &LogicalPlan) -> Result<Vec<Expr>> {
    let mut columns = Vec::new();
    plan.apply(|node| {
        if let LogicalPlan::Filter(filter) = node {
            let ties = split_conjunction(&filter.predicate).into_iter();
            let tied = ties
                .filter(|it| it.contains_outer())
                .flat_map(Expr::column_refs);
            columns.extend(tied.cloned().map(Expr::Column));
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(columns)
}

fn compares(function: &str) -> bool {
    COMPARING.split(' ').any(|known| known == function)
}

fn may_compare(expr: &Expr) -> bool {
    match expr {
        Expr::Case(_) | Expr::WindowFunction(_) => true,
        Expr::ScalarFunction(call) => compares(call.name()),
        Expr::AggregateFunction(AggregateFunction { func, params }) => {
            params.distinct || !params.order_by.is_empty() || compares(func.name())
        }
        other => is_comparison(other) || is_subquery(other),
    }
}

fn with_comparable_operands(mut expr: Expr, schema: &DFSchema) -> Result<Expr> {
    if let Some((value, members)) = compared_with_subquery(&mut expr)
        && holds_floats(&value.get_type(schema)?)
    {
        make_comparable([value], schema);
        map_member(members, |member| COMPARABLE.of(member))?;
    }
    match &mut expr {
        Expr::Case(case) if case.expr.is_some() => {
            let values = case
                .when_then_expr
                .iter_mut()
                .map(|(value, _)| &mut **value);
            make_comparable(values.chain(case.expr.as_deref_mut()), schema);
        }
        Expr::ScalarFunction(call) if compares(call.name()) => {
            make_comparable(&mut call.args, schema);
        }
        Expr::AggregateFunction(AggregateFunction { func, params }) => {
            if params.distinct || compares(func.name()) {
                make_comparable(params.args.first_mut(), schema);
            }
            make_comparable(sort_keys(&mut params.order_by), schema);
        }
        Expr::WindowFunction(call) => {
            let params = &mut call.params;
            if params.distinct || compares(call.fun.name()) {
                make_comparable(params.args.first_mut(), schema);
            }
            make_comparable(&mut params.partition_by, schema);
            make_comparable(sort_keys(&mut params.order_by), schema);
        }
        other => make_comparable(compared(other), schema),
    }
    Ok(expr)
}

fn with_comparable_keys(mut node: LogicalPlan) -> Result<LogicalPlan> {
    let schema = &input_schema(&node)?;
    let tied = match node {
        LogicalPlan::Aggregate(_) | LogicalPlan::Distinct(_) => correlated_columns(&node)?,
        _ => Vec::new(),
    };
    let as_key = |key| match tied.contains(&key) {
        true => key,
        false => comparable(key, schema),
    };
    let key = |key| under_its_name(key, |it| Ok(as_key(it))).map(Transformed::yes);
    let group_keys = |keys: &mut Vec<Expr>| -> Result<()> {
        for expr in keys {
            *expr = match take(expr) {
                set @ Expr::GroupingSet(_) => set.map_children(key)?.data,
                single => key(single)?.data,
            };
        }
        Ok(())
    };
    match &mut node {
        LogicalPlan::Sort(sort) => make_comparable(sort_keys(&mut sort.expr), schema),
        LogicalPlan::Aggregate(aggregate) => group_keys(&mut aggregate.group_expr)?,
        LogicalPlan::Distinct(Distinct::All(input)) => {
            *input = map_columns(Arc::clone(input), |_, column| as_key(column))?;
        }
        LogicalPlan::Distinct(Distinct::On(distinct)) => {
            group_keys(&mut distinct.on_expr)?;
            for expr in distinct.sort_expr.iter_mut().flat_map(|it| sort_keys(it)) {
                *expr = key(take(expr))?.data;
            }
        }
        LogicalPlan::Join(join) => {
            for (left, right) in &mut join.on {
                make_comparable([&mut *left], join.left.schema());
                make_comparable([&mut *right], join.right.schema());
                // The keys of `USING` must be columns, and its work is done.
                if [left, right]
                    .iter()
                    .any(|it| COMPARABLE.argument(it).is_some())
                {
                    join.join_constraint = JoinConstraint::On;
                }
            }
        }
        LogicalPlan::Filter(filter) if filter.predicate.contains_outer() => {
            *filter = with_bare_correlated_columns(filter)?;
        }
        _ => {}
    }
    Ok(node)
}

/// DataFusion joins an aggregating subquery only if its side of `inner = outer` is a bare column.
/// So that column becomes comparable beneath the filter.
fn with_bare_correlated_columns(filter: &Filter) -> Result<Filter> {
    let mut conjuncts = split_conjunction_owned(filter.predicate.clone());
    let mut columns = Vec::new();
    for side in conjuncts.iter_mut().filter_map(tied_to_outer) {
        if let Some(bare) = COMPARABLE.argument(side).cloned()
            && let Some(column) = bare.get_as_join_column()
            && let Ok(position) = filter.input.schema().index_of_column(column)
            && holds_floats(filter.input.schema().field(position).data_type())
        {
            columns.push(position);
            *side = bare;
        }
    }
    let input = map_columns(Arc::clone(&filter.input), |at, column| {
        match columns.contains(&at) {
            true => COMPARABLE.of(column),
            false => column,
        }
    });
    Filter::try_new(conjunction(conjuncts).unwrap_or(lit(true)), input?)
}

/// The argument of `expr` if that only makes it comparable, and else `expr`.
pub(crate) fn beneath_comparable(expr: &Arc<dyn PhysicalExpr>) -> &Arc<dyn PhysicalExpr> {
    match expr.downcast_ref::<ScalarFunctionExpr>() {
        Some(call) if call.name() == COMPARABLE.name => &call.args()[0],
        _ => expr,
    }
}

/// What is known of a float that is compared with a constant.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Nan {
    Never,
    Possible,
}

/// `expr` with its tests against constants in plain operators, which stats can decide. That is
/// done for the operands of which `known` has something to say.
pub(crate) fn in_plain_comparisons(
    expr: Expr,
    known: impl Fn(&Expr) -> Option<Nan>,
) -> Result<Transformed<Expr>> {
    let subject = |side: &Expr| {
        let value = COMPARABLE.argument(side)?;
        let nan = known(match value {
            Expr::Cast(cast) => &cast.expr,
            other => other,
        });
        Some((value.clone(), nan?))
    };
    let plain = |expr: &Expr| match expr {
        Expr::BinaryExpr(test) => match subject(&test.left) {
            Some((value, nan)) => plain_comparison(value, nan, test.op, &test.right),
            None => {
                let (value, nan) = subject(&test.right)?;
                plain_comparison(value, nan, test.op.swap()?, &test.left)
            }
        },
        Expr::InList(test) => {
            let (value, _) = subject(&test.expr)?;
            let mut members = Vec::new();
            for member in &test.list {
                let (lowest, highest) = equal_floats(member)?;
                members.extend((lowest != highest).then_some(lowest));
                members.push(highest);
            }
            Some(value.in_list(members, test.negated))
        }
        _ => None,
    };
    expr.transform_up(|part| Ok(plain(&part).map_or(Transformed::no(part), Transformed::yes)))
}

/// The lowest and the highest float, by their bits, that equal a constant other than NaN.
fn equal_floats(constant: &Expr) -> Option<(Expr, Expr)> {
    let number = match constant.as_literal()? {
        ScalarValue::Float32(Some(number)) => f64::from(*number),
        ScalarValue::Float64(Some(number)) => *number,
        _ => return None,
    };
    match number {
        0.0 => Some((float_like(constant, -0.0)?, float_like(constant, 0.0)?)),
        _ if number.is_nan() => None,
        _ => Some((constant.clone(), constant.clone())),
    }
}

fn float_like(constant: &Expr, number: f64) -> Option<Expr> {
    let data_type = constant.as_literal()?.data_type();
    ScalarValue::from(number).cast_to(&data_type).ok().map(lit)
}

fn plain_comparison(value: Expr, nan: Nan, operator: Operator, constant: &Expr) -> Option<Expr> {
    let (lowest, highest) = equal_floats(constant)?;
    let (x, least) = (|| value.clone(), float_like(constant, f64::NEG_INFINITY)?);
    let test = match operator {
        Operator::Eq if lowest == highest => return Some(x().eq(lowest)),
        Operator::NotEq if lowest == highest => return Some(x().not_eq(lowest)),
        Operator::Eq => return Some(x().gt_eq(lowest).and(x().lt_eq(highest))),
        Operator::NotEq => return Some(x().lt(lowest).or(x().gt(highest))),
        Operator::Lt => x().lt(lowest),
        Operator::LtEq => x().lt_eq(highest),
        Operator::Gt => x().gt(highest),
        Operator::GtEq => x().gt_eq(lowest),
        _ => return None,
    };
    // By its bits, only a NaN is below −∞.
    Some(match (nan, operator) {
        (Nan::Never, _) => test,
        (Nan::Possible, Operator::Lt | Operator::LtEq) => test.and(x().gt_eq(least)),
        (Nan::Possible, _) => test.or(x().lt(least)),
    })
}

/// Keeps the filters on other tables in a form by which Parquet skips row groups.
#[derive(Debug)]
pub(super) struct PlainScanFilters;

impl OptimizerRule for PlainScanFilters {
    fn name(&self) -> &str {
        "lance_nd_plain_scan_filters"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::TopDown)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        _: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        match &plan {
            LogicalPlan::Filter(filter) if matches!(*filter.input, LogicalPlan::TableScan(_)) => {
                let of_columns = |expr: &Expr| expr.try_as_col().map(|_| Nan::Possible);
                plan.map_expressions(|predicate| in_plain_comparisons(predicate, of_columns))
            }
            _ => Ok(Transformed::no(plan)),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::sql::corrections::plain_session::answer;

    #[tokio::test]
    async fn datafusion_compares_floats_by_their_bits() {
        let query = "SELECT round(-0.4) = 0 AND -CAST('NaN' AS DOUBLE) > 0";
        assert_eq!(answer(&[query]).await.unwrap(), "false");
    }
}
