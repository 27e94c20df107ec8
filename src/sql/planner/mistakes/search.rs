//! Looks for the mistake in a statement that has failed.

use std::collections::HashSet;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, DataFusionError};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{self, ExprWithAlias};

use super::columns::unknown_column;
use super::fields::unknown_field;
use super::functions::{unknown_function, unknown_table_function};
use super::operands::wrong_operand;
use super::outline::{Outline, Scope, as_condition, operands_of};
use super::tables::{Source, unknown_table};
use crate::error::UnknownColumn;
use crate::sql::rules::lower;
use crate::{Error, ErrorKind};

/// The search plans parts of a statement again, so these bound its time on a huge one.
const MOST_SCOPES: usize = 30;
const MOST_EXPRESSIONS: usize = 200;

/// The error of DataFusion's SQL planner, with a better message if there is one.
pub(crate) async fn explain_planning_error(
    state: &SessionState,
    statement: &Statement,
    error: DataFusionError,
) -> Error {
    let Some(unknown) = UnknownColumn::of(&error) else {
        return explain_error(state, statement, error.into()).await;
    };
    let outline = Outline::of(statement);
    let scopes = planned_scopes(state, &outline).await;
    let rows: Vec<_> = scopes.into_iter().map(|(_, rows)| rows).collect();
    let hint = unknown_column(&unknown, &rows, &outline);
    reworded(error.into(), hint)
}

/// An error from any stage of planning `statement`, with a better message if there is one.
pub(crate) async fn explain_error(
    state: &SessionState,
    statement: &Statement,
    error: Error,
) -> Error {
    if !is_explainable(&error) {
        return error;
    }
    reworded(error, find_mistake(state, statement).await)
}

/// The same for a condition on its own, on columns such as those of `schema`.
pub(crate) fn explain_in_condition(
    state: &SessionState,
    schema: &DFSchema,
    condition: &ast::Expr,
    error: Error,
) -> Error {
    if !is_explainable(&error) {
        return error;
    }
    let expressions = vec![as_condition(condition)];
    let hint = in_expressions(state, schema, expressions, &HashSet::new(), None);
    reworded(error, hint)
}

/// The same for a plan whose types are checked only when it runs, as that of a change is.
pub(crate) fn explain_in_plan(plan: &LogicalPlan, error: Error) -> Error {
    if !is_explainable(&error) {
        return error;
    }
    let mut hint = None;
    _ = plan.apply_with_subqueries(|node| {
        if let [input] = node.inputs()[..]
            && hint.is_none()
        {
            let (schema, source) = (input.schema(), Source::of(input));
            let mut expressions = node.expressions().into_iter();
            hint = expressions.find_map(|expr| in_expression(expr, schema, source.as_ref()));
        }
        Ok(TreeNodeRecursion::Continue)
    });
    reworded(error, hint)
}

fn is_explainable(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Query | ErrorKind::InvalidArgument)
}

fn reworded(error: Error, hint: Option<String>) -> Error {
    match hint {
        Some(hint) => error.map_message(|_| hint),
        None => error,
    }
}

async fn find_mistake(state: &SessionState, statement: &Statement) -> Option<String> {
    let outline = Outline::of(statement);
    let in_names = unknown_table_function(state, &outline);
    if let Some(hint) = in_names.or_else(|| unknown_function(state, &outline)) {
        return Some(hint);
    }
    if let Some(hint) = unknown_table(state, statement, &outline).await {
        return Some(hint);
    }
    let scopes = planned_scopes(state, &outline).await;
    scopes.into_iter().find_map(|(scope, rows)| {
        let (expressions, source) = (scope.expressions.clone(), Source::of(&rows));
        in_expressions(
            state,
            rows.schema(),
            expressions,
            &scope.aliases,
            source.as_ref(),
        )
    })
}

/// The scopes whose rows can be planned, each with that plan.
async fn planned_scopes<'a>(
    state: &SessionState,
    outline: &'a Outline,
) -> Vec<(&'a Scope, LogicalPlan)> {
    let mut planned = Vec::new();
    for scope in outline.scopes.iter().take(MOST_SCOPES) {
        if let Ok(rows) = state.create_logical_plan(&scope.rows).await {
            planned.push((scope, rows));
        }
    }
    planned
}

fn in_expressions(
    state: &SessionState,
    schema: &DFSchema,
    mut expressions: Vec<ast::Expr>,
    aliases: &HashSet<String>,
    source: Option<&Source>,
) -> Option<String> {
    expressions.reverse();
    for _ in 0..MOST_EXPRESSIONS {
        let syntax = expressions.pop()?;
        let unnamed = ExprWithAlias {
            expr: syntax.clone(),
            alias: None,
        };
        let has_alias = |it: &Expr| it.column_refs().iter().any(|it| aliases.contains(&it.name));
        match state.create_logical_expr_from_sql_expr(unnamed, schema) {
            Ok(expr) if !has_alias(&expr) => {
                if let Some(hint) = in_expression(expr, schema, source) {
                    return Some(hint);
                }
            }
            // It may be right, and need a subquery, an outer query or a result. Its parts may not.
            _ => expressions.extend(operands_of(&syntax).into_iter().rev()),
        }
    }
    None
}

/// Goes from the leaves up, so that the operands of what is checked are known to be right.
fn in_expression(expr: Expr, schema: &DFSchema, source: Option<&Source>) -> Option<String> {
    let checked = expr.transform_up(|expr| {
        if let Some(test) = lower(&expr, schema) {
            return Ok(Transformed::yes(test));
        }
        match unknown_field(&expr, schema).or_else(|| wrong_operand(&expr, schema, source)) {
            Some(hint) => Err(DataFusionError::Plan(hint)),
            None => Ok(Transformed::no(expr)),
        }
    });
    match checked {
        Err(DataFusionError::Plan(hint)) => Some(hint),
        _ => None,
    }
}
