//! Parses the `prune` argument of a scan.

use std::sync::{Arc, LazyLock};

use arrow::datatypes::Schema;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::prelude::SessionConfig;
use datafusion::sql::sqlparser::ast::ExprWithAlias;

use super::parse::parse_expression;
use crate::Result;
use crate::table::schema::names::is_hidden;

static SESSION: LazyLock<SessionState> = LazyLock::new(|| {
    let mut config = SessionConfig::new();
    config.options_mut().sql_parser.enable_ident_normalization = false;
    let builder = SessionStateBuilder::new().with_config(config);
    builder.with_default_features().build()
});

/// Reads `text` as a DataFusion expression over the visible columns of `stored`.
///
/// Constants are folded, but types are not coerced: a list would not compare with a number.
pub(crate) fn parse_prune(text: &str, stored: &Schema) -> Result<Expr> {
    let visible = stored
        .fields()
        .iter()
        .filter(|field| !is_hidden(field.name()));
    let schema = DFSchema::try_from(Schema::new(visible.cloned().collect::<Vec<_>>()))?;
    let sql = ExprWithAlias {
        expr: parse_expression(text)?,
        alias: None,
    };
    let expr = SESSION.create_logical_expr_from_sql_expr(sql, &schema)?;

    let no_columns = Arc::new(DFSchema::empty());
    let context = SimplifyContext::builder().with_schema(no_columns.clone());
    let simplifier = ExprSimplifier::new(context.with_current_time().build());
    let folded = expr.transform_down(|expr| {
        if expr.any_column_refs() {
            return Ok(Transformed::no(expr));
        }
        let constant = simplifier.simplify(simplifier.coerce(expr, &no_columns)?)?;
        Ok(Transformed::new(constant, true, TreeNodeRecursion::Jump))
    });
    Ok(folded?.data)
}
