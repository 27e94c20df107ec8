//! DataFusion plans `INTERSECT ALL` and `EXCEPT ALL` as joins that ignore how often a row occurs.
//! Here the copies of each row are numbered on both sides, and the number is one more key.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::common::{JoinType, NullEquality, Result};
use datafusion::functions_window::row_number::row_number;
use datafusion::logical_expr::{
    Expr, ExprFunctionExt, Join, LogicalPlan, LogicalPlanBuilder, ident,
};

use super::rewriting::rewrite_nodes;

/// `plan` must come straight from SQL: the optimizer makes such joins for other reasons too.
pub(crate) fn with_counted_copies(plan: LogicalPlan) -> Result<LogicalPlan> {
    let counted = rewrite_nodes(plan, |node| match node {
        LogicalPlan::Join(join) if keeps_copies(&join) => counted(join).map(Transformed::yes),
        other => Ok(Transformed::no(other)),
    });
    Ok(counted?.data)
}

const LEFT_COPY: &str = "__left_copy";
const RIGHT_COPY: &str = "__right_copy";

fn keeps_copies(join: &Join) -> bool {
    // The plan of a view has been here before.
    let is_counted = join.on.iter().any(|(left, _)| *left == ident(LEFT_COPY));
    matches!(join.join_type, JoinType::LeftSemi | JoinType::LeftAnti)
        && join.null_equality == NullEquality::NullEqualsNull
        && !matches!(*join.left, LogicalPlan::Distinct(_))
        && !is_counted
}

fn columns(plan: &LogicalPlan) -> Vec<Expr> {
    plan.schema()
        .columns()
        .into_iter()
        .map(Expr::from)
        .collect()
}

fn counted(mut join: Join) -> Result<LogicalPlan> {
    let output = columns(&join.left);
    for (side, name) in [(&mut join.left, LEFT_COPY), (&mut join.right, RIGHT_COPY)] {
        let copy = row_number()
            .partition_by(columns(side))
            .build()?
            .alias(name);
        *side = Arc::new(
            LogicalPlanBuilder::from(Arc::clone(side))
                .window([copy])?
                .build()?,
        );
    }
    join.on.push((ident(LEFT_COPY), ident(RIGHT_COPY)));
    let joined = LogicalPlanBuilder::from(LogicalPlan::Join(join).recompute_schema()?);
    joined.project(output)?.build()
}

#[cfg(test)]
mod tests {
    use crate::sql::corrections::plain_session::answer;

    #[tokio::test]
    async fn datafusion_removes_all_copies_for_one() {
        let query = "SELECT count(*) FROM (VALUES (1), (1) EXCEPT ALL VALUES (1))";
        assert_eq!(answer(&[query]).await.unwrap(), "0");
    }
}
