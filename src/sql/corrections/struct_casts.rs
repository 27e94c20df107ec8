//! Keeps DataFusion's type coercion from changing what a query writes.
//!
//! Where two structs meet, as in `UNION` or `CASE`, it casts one to the type of the other. That
//! drops attributes and rounds values, and the writer never learns of it.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, Result, plan_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, Projection, SubqueryAlias};

use crate::nd::{can_cast_safely, widening_can_round};
use crate::sql::stored_types::stored_type;

/// Queries that give the rows of `plan` in turn. The branches of a `UNION ALL` share one type if
/// that loses nothing, and else keep their own.
pub(crate) fn without_lossy_casts(
    plan: &LogicalPlan,
    state: &SessionState,
) -> Result<Vec<LogicalPlan>> {
    match coerce_without_loss(plan, state) {
        Ok(coerced) => branches(&coerced),
        Err(_) => (branches(plan)?.iter())
            .map(|branch| coerce_without_loss(branch, state))
            .collect(),
    }
}

fn branches(plan: &LogicalPlan) -> Result<Vec<LogicalPlan>> {
    let project = |exprs, input| {
        Ok(LogicalPlan::Projection(Projection::try_new(
            exprs,
            Arc::new(input),
        )?))
    };
    let is_plain =
        |expr: &Expr| matches!(expr.clone().unalias(), Expr::Column(_) | Expr::Literal(..));
    match plan {
        LogicalPlan::Union(union) => {
            let mut all = Vec::new();
            for input in &union.inputs {
                for branch in branches(input)? {
                    let columns = branch.schema().columns().into_iter();
                    let renamed = columns.zip(union.schema.columns()).map(|(own, shared)| {
                        Expr::Column(own).alias_qualified(shared.relation, shared.name)
                    });
                    all.push(project(renamed.collect(), branch)?);
                }
            }
            Ok(all)
        }
        LogicalPlan::Projection(projection) if projection.expr.iter().all(is_plain) => {
            let inputs = branches(&projection.input)?.into_iter();
            inputs
                .map(|input| project(projection.expr.clone(), input))
                .collect()
        }
        LogicalPlan::SubqueryAlias(named) => {
            let name = |input| SubqueryAlias::try_new(Arc::new(input), named.alias.clone());
            let inputs = branches(&named.input)?.into_iter();
            inputs
                .map(|input| Ok(LogicalPlan::SubqueryAlias(name(input)?)))
                .collect()
        }
        other => Ok(vec![other.clone()]),
    }
}

/// Fails if `plan` would cast a struct in a way that loses something.
fn coerce_without_loss(plan: &LogicalPlan, state: &SessionState) -> Result<LogicalPlan> {
    let (analyzer, config) = (state.analyzer(), state.config_options());
    let coerced = analyzer.execute_and_check(plan.clone(), config, |_, _| {})?;
    coerced.apply_with_subqueries(|node| {
        let schema = merge_schema(&node.inputs());
        node.apply_expressions(|expr| expr.apply(|part| check(part, &schema)))
    })?;
    Ok(coerced)
}

/// The types from and to which `expr` casts, if it does.
fn conversion(expr: &Expr, schema: &DFSchema) -> Option<(DataType, DataType)> {
    let type_of = |expr: &Expr| expr.get_type(schema).ok();
    match expr {
        Expr::Cast(cast) => Some((type_of(&cast.expr)?, cast.field.data_type().clone())),
        Expr::WindowFunction(call) if matches!(call.fun.name(), "lag" | "lead") => {
            let [value, _, default] = call.params.args.as_slice() else {
                return None;
            };
            type_of(default).zip(type_of(value))
        }
        _ => None,
    }
}

fn holds_struct(data_type: &DataType) -> bool {
    match data_type {
        DataType::List(item) => holds_struct(item.data_type()),
        other => matches!(other, DataType::Struct(_)),
    }
}

fn check(expr: &Expr, schema: &DFSchema) -> Result<TreeNodeRecursion> {
    if let Some((from, to)) = conversion(expr, schema)
        && holds_struct(&from)
        && holds_struct(&to)
        && let Some(path) = first_loss(&from, &to)
    {
        return plan_err!(
            "the query casts a struct to the type of another, which drops or changes its field \
             {}; give both the same fields and types, or write them as branches of an outermost \
             UNION ALL",
            path.join(".")
        );
    }
    Ok(TreeNodeRecursion::Continue)
}

/// The path of the first field that a cast would drop, or whose values it could change.
fn first_loss<'a>(from: &'a DataType, to: &DataType) -> Option<Vec<&'a str>> {
    match (from, to) {
        (DataType::Null, _) => None,
        (DataType::Struct(fields), DataType::Struct(targets)) => fields.iter().find_map(|field| {
            let below = match targets.find(field.name()) {
                Some((_, target)) => first_loss(field.data_type(), target.data_type())?,
                None => Vec::new(),
            };
            Some([vec![field.name().as_str()], below].concat())
        }),
        (DataType::List(item), DataType::List(target)) => {
            first_loss(item.data_type(), target.data_type())
        }
        _ => {
            let (from, to) = (stored_type(from), stored_type(to));
            let is_kept = from == to || (can_cast_safely(&from, &to) && !widening_can_round(&from));
            (!is_kept).then(Vec::new)
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::sql::corrections::plain_session::answer;

    #[tokio::test]
    async fn datafusion_rounds_a_field_where_two_structs_meet() {
        let query = "SELECT CAST(s.a AS BIGINT) FROM (SELECT {'a': 9007199254740993} AS s \
                     UNION ALL SELECT {'a': 0.5}) WHERE s.a > 1";
        assert_eq!(answer(&[query]).await.unwrap(), "9007199254740992");
    }
}
