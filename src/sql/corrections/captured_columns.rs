//! For `x > ALL (subquery)` and `ANY`, DataFusion moves the comparison into the subquery. If the
//! column of that is called `x` too, the comparison takes it for both sides.

use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::Expr;

use super::rewriting::{NodeRewrite, is_subquery, map_member, rewrite_parts};

pub(super) const RULE: NodeRewrite = NodeRewrite {
    name: "lance_nd_captured_columns",
    rewrite: |node| rewrite_parts(node, is_subquery, with_own_name),
};

fn with_own_name(mut expr: Expr, _: &DFSchema) -> Result<Expr> {
    if let Expr::SetComparison(test) = &mut expr {
        map_member(&mut test.subquery.subquery, |column| column)?;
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
