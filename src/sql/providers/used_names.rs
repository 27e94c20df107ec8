//! The names that a query uses.
//!
//! DataFusion spends microseconds on each column of a table, used or not. So in our own sessions
//! a query is planned against views that have only the variables which it names.

use std::collections::HashSet;
use std::ops::ControlFlow::{self, Break, Continue};

use datafusion::sql::sqlparser::ast::{
    self, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, JoinConstraint, JoinOperator,
    SelectItem, TableFactor, Visit, Visitor,
};

/// Among a session's extensions, it says which variables the views of table functions get. By
/// default it has all.
#[derive(Debug, Default)]
pub(crate) struct UsedNames(Option<HashSet<String>>);

impl UsedNames {
    /// `None` if the query can reach a column without naming it.
    pub(crate) fn in_query(query: &ast::Query) -> Option<Self> {
        let mut names = Collector::default();
        let outcome = query.visit(&mut names);
        outcome.is_continue().then_some(Self(Some(names.0)))
    }

    pub(crate) fn has(&self, column: &str) -> bool {
        self.0.as_ref().is_none_or(|names| names.contains(column))
    }
}

/// Breaks at any syntax that is not known to name each column that it uses.
#[derive(Default)]
struct Collector(HashSet<String>);

fn go_on(is_known: bool) -> ControlFlow<()> {
    if is_known { Continue(()) } else { Break(()) }
}

fn is_explicit(join: &ast::Join) -> bool {
    use JoinOperator::*;
    match &join.join_operator {
        Join(by) | Inner(by) | Left(by) | LeftOuter(by) | Right(by) | RightOuter(by)
        | FullOuter(by) | CrossJoin(by) => {
            matches!(by, JoinConstraint::On(_) | JoinConstraint::None)
        }
        _ => false,
    }
}

fn has_wildcard(call: &ast::Function) -> bool {
    let FunctionArguments::List(list) = &call.args else {
        return false;
    };
    list.args.iter().any(|argument| {
        let (FunctionArg::Unnamed(arg)
        | FunctionArg::Named { arg, .. }
        | FunctionArg::ExprNamed { arg, .. }) = argument;
        !matches!(arg, FunctionArgExpr::Expr(_))
    })
}

impl Visitor for Collector {
    type Break = ();

    fn pre_visit_query(&mut self, query: &ast::Query) -> ControlFlow<()> {
        go_on(query.pipe_operators.is_empty())
    }

    fn pre_visit_select(&mut self, select: &ast::Select) -> ControlFlow<()> {
        let is_expr = |item: &SelectItem| {
            matches!(
                item,
                SelectItem::UnnamedExpr(_) | SelectItem::ExprWithAlias { .. }
            )
        };
        let mut joins = select.from.iter().flat_map(|table| &table.joins);
        let items = &select.projection;
        go_on(!items.is_empty() && items.iter().all(is_expr) && joins.all(is_explicit))
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        go_on(match factor {
            // A function such as `nd_write` plans a query of its own, with other names.
            TableFactor::Table {
                name, alias, args, ..
            } => {
                let is_view = || ["nd_points", "nd_datasets"].contains(&name.to_string().as_str());
                (args.is_none() || is_view()) && alias.iter().all(|alias| alias.columns.is_empty())
            }
            TableFactor::Derived { .. } => true,
            _ => false,
        })
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        let names = match expr {
            Expr::Identifier(name) => std::slice::from_ref(name),
            Expr::CompoundIdentifier(names) => names,
            Expr::Wildcard(_) | Expr::QualifiedWildcard(..) => return Break(()),
            Expr::Function(call) if has_wildcard(call) => {
                return go_on(
                    call.args.to_string() == "(*)"
                        && call.name.to_string().eq_ignore_ascii_case("count"),
                );
            }
            _ => &[],
        };
        for name in names {
            // A session can be set to lower the case.
            self.0
                .extend([name.value.to_ascii_lowercase(), name.value.clone()]);
        }
        Continue(())
    }
}
