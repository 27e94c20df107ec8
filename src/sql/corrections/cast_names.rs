//! DataFusion names a cast after its argument alone. So it refuses a query with both `max(x)` and
//! `max(CAST(x AS INT))`, whatever their aliases. Such a query is planned again with each cast in
//! a function that shows it in the name. Others keep the names that DataFusion gives.

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl,
};
use datafusion::sql::parser::{CopyToSource, Statement};
use datafusion::sql::sqlparser::ast::{self, CastKind, visit_expressions_mut};

use super::hidden_function::{HiddenFunction, KEPT};
use super::rewriting::describe_as_inner;

/// Takes a cast, and the words before and after its argument.
const NAMED: HiddenFunction = HiddenFunction {
    simplify: |cast| Some(cast.clone()),
    name: "__named_cast",
    ..KEPT
};

pub(super) fn function() -> Arc<ScalarUDF> {
    Arc::new(NamedCast(NAMED.udf()).into())
}

/// The plan of `statement`, or the error that it has as written.
pub(crate) async fn plan_with_distinct_casts(
    state: &SessionState,
    statement: &Statement,
) -> Result<LogicalPlan> {
    let error = match state.statement_to_plan(statement.clone()).await {
        Ok(plan) => return Ok(plan),
        Err(error) => error,
    };
    let (mut named, mut casts) = (statement.clone(), 0);
    name_casts(&mut named, &mut casts);
    match casts {
        0 => Err(error),
        _ => state.statement_to_plan(named).await.or(Err(error)),
    }
}

fn name_casts(statement: &mut Statement, casts: &mut usize) {
    let name = |expr: &mut ast::Expr| {
        if let ast::Expr::Cast {
            kind, data_type, ..
        } = expr
        {
            let word = match kind {
                CastKind::Cast | CastKind::DoubleColon => "CAST",
                CastKind::TryCast | CastKind::SafeCast => "TRY_CAST",
            };
            let text = |text| ast::Expr::value(ast::Value::SingleQuotedString(text));
            let (before, after) = (text(format!("{word}(")), text(format!(" AS {data_type})")));
            let cast = std::mem::replace(expr, ast::Expr::value(ast::Value::Null));
            *expr = call([cast, before, after]);
            *casts += 1;
        }
        ControlFlow::<()>::Continue(())
    };
    match statement {
        Statement::Statement(inner) => _ = visit_expressions_mut(&mut **inner, name),
        Statement::Explain(explain) => name_casts(&mut explain.statement, casts),
        Statement::CopyTo(copy) => {
            if let CopyToSource::Query(query) = &mut copy.source {
                _ = visit_expressions_mut(query, name);
            }
        }
        _ => {}
    }
}

fn call(arguments: [ast::Expr; 3]) -> ast::Expr {
    let unnamed = |argument| ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(argument));
    ast::Expr::Function(ast::Function {
        name: vec![ast::Ident::new(NAMED.name)].into(),
        args: ast::FunctionArguments::List(ast::FunctionArgumentList {
            args: arguments.map(unnamed).into(),
            duplicate_treatment: None,
            clauses: Vec::new(),
        }),
        parameters: ast::FunctionArguments::None,
        uses_odbc_syntax: false,
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct NamedCast(Arc<ScalarUDF>);

impl ScalarUDFImpl for NamedCast {
    fn schema_name(&self, args: &[Expr]) -> Result<String> {
        let text = |at: usize| args.get(at)?.as_literal()?.try_as_str()?;
        match (args.first(), text(1), text(2)) {
            (Some(cast), Some(before), Some(after)) => {
                Ok(format!("{before}{}{after}", cast.schema_name()))
            }
            _ => self.0.schema_name(args),
        }
    }

    fn simplify(&self, args: Vec<Expr>, info: &SimplifyContext) -> Result<ExprSimplifyResult> {
        self.0.simplify(args, info)
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        self.0.invoke_with_args(args)
    }

    describe_as_inner!();
}

#[cfg(test)]
mod tests {
    use crate::sql::corrections::plain_session::answer;

    #[tokio::test]
    async fn datafusion_refuses_an_aggregate_beside_that_of_a_cast() {
        let query = "SELECT max(x) AS a, max(CAST(x AS INT)) AS b FROM (VALUES (1.5)) AS t (x)";
        assert!(answer(&[query]).await.is_err());
    }
}
