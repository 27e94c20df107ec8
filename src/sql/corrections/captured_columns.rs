//! For `x > ALL (subquery)` and `ANY`, DataFusion moves the comparison into the subquery. If the
//! column of that is called `x` too, the comparison takes it for both sides.

use std::sync::Arc;

use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::{Expr, LogicalPlan, Projection};

use super::rewriting::{NodeRewrite, rewrite_parts};

pub(super) const RULE: NodeRewrite = NodeRewrite {
    name: "lance_nd_captured_columns",
    rewrite: |node| rewrite_parts(node, with_own_name),
};

fn with_own_name(mut expr: Expr, _: &DFSchema) -> Result<Expr> {
    if let Expr::SetComparison(test) = &mut expr
        && let members = &mut test.subquery.subquery
        && let [column] = &members.schema().columns()[..]
    {
        let renamed = Expr::Column(column.clone()).alias("__member");
        let projection = Projection::try_new(vec![renamed], Arc::clone(members))?;
        *members = Arc::new(LogicalPlan::Projection(projection));
    }
    Ok(expr)
}

#[cfg(test)]
mod tests {
    use crate::sql::corrections::plain_session::answer;

    #[tokio::test]
    async fn datafusion_compares_the_column_of_the_subquery_with_itself() {
        let create = "CREATE TABLE t (x INT) AS VALUES (1), (2)";
        let query = "SELECT count(*) FROM t WHERE x >= ALL (SELECT x FROM t)";
        assert_eq!(answer(&[create, query]).await.unwrap(), "2");
    }
}
