//! Where a cast is compared with a constant, DataFusion casts the constant back instead. That is
//! wrong if either way loses something, so such a cast is hidden inside a function.

use arrow::datatypes::DataType;
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::{Cast, Expr, ExprSchemable, TryCast};

use super::hidden_function::KEPT;
use super::rewriting::{NodeRewrite, rewrite_parts};

pub(super) const RULE: NodeRewrite = NodeRewrite {
    name: "lance_nd_unwrapped_casts",
    rewrite: |node| rewrite_parts(node, is_cast, hide_cast),
};

fn is_cast(expr: &Expr) -> bool {
    matches!(expr, Expr::Cast(_) | Expr::TryCast(_))
}

fn hide_cast(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    let (Expr::Cast(Cast { expr: value, field }) | Expr::TryCast(TryCast { expr: value, field })) =
        &expr
    else {
        return Ok(expr);
    };
    let is_exact = |it: &DataType| it.is_integer() || it.is_decimal();
    let loses = match (value.get_type(schema), field.data_type()) {
        (Ok(DataType::Timestamp(..)), DataType::Timestamp(..)) => true,
        (Ok(from), to) if is_exact(&from) && is_exact(to) => {
            from.is_decimal() || matches!(expr, Expr::TryCast(_))
        }
        _ => false,
    };
    Ok(if loses { KEPT.of(expr) } else { expr })
}

#[cfg(test)]
mod tests {
    use crate::sql::corrections::plain_session::answer;

    #[tokio::test]
    async fn datafusion_compares_a_value_that_the_cast_makes_null() {
        let create = "CREATE TABLE t (i INT) AS VALUES (-200)";
        let query = "SELECT count(*) FROM t WHERE TRY_CAST(i AS TINYINT) < 3";
        assert_eq!(answer(&[create, query]).await.unwrap(), "1");
    }
}
