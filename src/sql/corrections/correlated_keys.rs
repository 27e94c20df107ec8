//! For a subquery that aggregates the rows with `CAST(x AS DATE) = outer`, DataFusion groups by `x`
//! itself, and so gives the outer row once for each `x`. Any other expression there is refused.
//! Here each is a column of its own.

use std::mem::take;

use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{
    Expr, ExprSchemable, Filter, LogicalPlan, LogicalPlanBuilder, ident, lit,
};

use super::rewriting::{NodeRewrite, tied_to_outer};
use crate::nd::can_cast_safely;

pub(super) const RULE: NodeRewrite = NodeRewrite {
    name: "lance_nd_correlated_keys",
    rewrite: |node| match &node {
        LogicalPlan::Filter(filter) if filter.predicate.contains_outer() => {
            Ok(with_keys_beneath(filter)?.unwrap_or(node))
        }
        _ => Ok(node),
    },
};

fn with_keys_beneath(filter: &Filter) -> Result<Option<LogicalPlan>> {
    let schema = filter.input.schema();
    let mut conjuncts = split_conjunction_owned(filter.predicate.clone());
    let mut keys = Vec::new();
    for inner in conjuncts.iter_mut().filter_map(tied_to_outer) {
        if inner.any_column_refs() && !is_column(inner, schema)? {
            let name = format!("__tie {} {inner}", keys.len());
            keys.push(take(inner).alias(&name));
            *inner = ident(name);
        }
    }
    if keys.is_empty() {
        return Ok(None);
    }
    let columns = || schema.columns().into_iter().map(Expr::Column);
    let plan = LogicalPlanBuilder::from(filter.input.clone())
        .project(columns().chain(keys))?
        .filter(conjunction(conjuncts).unwrap_or(lit(true)))?;
    plan.project(columns())?.build().map(Some)
}

/// Whether `expr` is a column, or a cast of one that keeps its values apart.
fn is_column(expr: &Expr, schema: &DFSchema) -> Result<bool> {
    Ok(match expr {
        Expr::Cast(cast) if cast.expr.try_as_col().is_some() => {
            let (from, to) = (cast.expr.get_type(schema)?, cast.field.data_type());
            let widens = !from.is_decimal() && from.is_numeric() && can_cast_safely(&from, to);
            widens || (from.is_string() && to.is_string())
        }
        other => other.try_as_col().is_some(),
    })
}

#[cfg(test)]
mod tests {
    use crate::sql::corrections::plain_session::answer;

    #[tokio::test]
    async fn datafusion_repeats_the_outer_row() {
        let script = [
            "CREATE TABLE t (i INT) AS VALUES (1)",
            "CREATE TABLE o (x DOUBLE) AS VALUES (1.25), (1.5)",
            "SELECT (SELECT count(*) FROM o WHERE CAST(o.x AS INT) = t.i) FROM t",
        ];
        assert_eq!(answer(&script).await.unwrap(), "1");
    }
}
