//! DataFusion merges two `IN` lists on one value as sets of constants. That loses the answer NULL,
//! and is wrong for a member that is NULL or a column. So such lists are hidden from each other.

use std::collections::HashSet;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::utils::split_binary;
use datafusion::logical_expr::{Expr, Operator};

use super::hidden_function::KEPT;
use super::rewriting::{NodeRewrite, has_part, keeping_names};

pub(super) const RULE: NodeRewrite = NodeRewrite {
    name: "lance_nd_merged_lists",
    rewrite: |node| match has_part(&node, |part| subject(part).is_some())? {
        true => keeping_names(node, with_lists_apart),
        false => Ok(node),
    },
};

fn with_lists_apart(expr: Expr) -> Result<Expr> {
    let mut seen = HashSet::new();
    let apart = expr.transform_down(|part| {
        let hide = match subject(&part) {
            Some(subject) => {
                !seen.insert(subject.schema_name().to_string()) || has_odd_member(&part)?
            }
            None if KEPT.argument(&part).is_some() => false,
            None => return Ok(Transformed::no(part)),
        };
        let part = if hide { KEPT.of(part) } else { part };
        Ok(Transformed::new(part, hide, TreeNodeRecursion::Jump))
    });
    Ok(apart?.data)
}

/// The value that `expr` looks for in a list. DataFusion makes a list of `x = 1 OR x = 2` too.
fn subject(expr: &Expr) -> Option<&Expr> {
    fn left_of_equals(part: &Expr) -> Option<&Expr> {
        match part {
            Expr::BinaryExpr(test) if test.op == Operator::Eq => Some(&test.left),
            _ => None,
        }
    }
    match expr {
        Expr::InList(test) => Some(&test.expr),
        Expr::BinaryExpr(either) if either.op == Operator::Or => {
            let last = left_of_equals(&either.right)?;
            let mut parts = split_binary(expr, Operator::Or).into_iter();
            parts
                .all(|part| left_of_equals(part) == Some(last))
                .then_some(last)
        }
        _ => None,
    }
}

fn has_odd_member(expr: &Expr) -> Result<bool> {
    let Expr::InList(test) = expr else {
        return Ok(false);
    };
    for member in &test.list {
        let is_null = |part: &Expr| Ok(part.as_literal().is_some_and(|it| it.is_null()));
        if member.any_column_refs() || member.exists(is_null)? {
            return Ok(true);
        }
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use crate::sql::corrections::plain_session::answer;

    #[tokio::test]
    async fn datafusion_finds_null_outside_two_lists() {
        let create = "CREATE TABLE t (x BIGINT) AS VALUES (NULL)";
        let query = "SELECT count(*) FROM t WHERE x NOT IN (1, 2) OR x NOT IN (3, 4)";
        assert_eq!(answer(&[create, query]).await.unwrap(), "1");
    }
}
