//! Ballista has a subquery that stands for a value planned as a join. If it has several rows, the
//! join repeats those of the query, where SQL asks for an error. So its rows are counted.

use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray};
use arrow::datatypes::{DataType, Int64Type};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Result, exec_err};
use datafusion::functions_aggregate::expr_fn::{count, first_value};
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, LogicalPlanBuilder, ScalarUDF, Volatility, col, create_udf,
    lit,
};

/// A condition on a count of rows, which is true or fails. The servers find it by its name.
pub(in crate::cluster) fn at_most_one_row() -> ScalarUDF {
    let check = |arguments: &[ColumnarValue]| {
        let counts = ColumnarValue::values_to_arrays(arguments)?;
        let counts = counts[0].as_primitive::<Int64Type>();
        if counts.iter().flatten().any(|rows| rows > 1) {
            return exec_err!("Scalar subquery returned more than one row");
        }
        let passed = BooleanArray::from(vec![true; counts.len()]);
        Ok(ColumnarValue::Array(Arc::new(passed)))
    };
    create_udf(
        "nd_at_most_one_row",
        vec![DataType::Int64],
        DataType::Boolean,
        Volatility::Immutable,
        Arc::new(check),
    )
}

/// DataFusion itself refuses a correlated subquery that may have several rows.
pub(in crate::cluster) fn count_subquery_rows(plan: LogicalPlan) -> Result<LogicalPlan> {
    let rewrite = |expr| match expr {
        Expr::ScalarSubquery(it)
            if it.outer_ref_columns.is_empty()
                && it.subquery.schema().fields().len() == 1
                && it.subquery.max_rows().is_none_or(|rows| rows > 1) =>
        {
            let checked = it.with_plan(Arc::new(only_row(&it.subquery)?));
            Ok(Transformed::yes(Expr::ScalarSubquery(checked)))
        }
        other => Ok(Transformed::no(other)),
    };
    plan.transform_up_with_subqueries(|node| node.map_expressions(|it| it.transform_up(rewrite)))
        .data()
}

fn only_row(subquery: &LogicalPlan) -> Result<LogicalPlan> {
    let (table, field) = subquery.schema().qualified_field(0);
    let value = first_value(Expr::from((table, field)), Vec::new());
    let measures = [value.alias("__value"), count(lit(1)).alias("__rows")];
    LogicalPlanBuilder::from(subquery.clone())
        .aggregate(Vec::<Expr>::new(), measures)?
        .filter(at_most_one_row().call(vec![col("__rows")]))?
        .project([col("__value").alias(field.name())])?
        .build()
}
