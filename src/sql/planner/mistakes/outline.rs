//! The parts of a statement's syntax that can be checked on their own.

use std::collections::HashSet;
use std::ops::ControlFlow::{self, Continue};
use std::ptr;

use datafusion::sql::parser::{CopyToSource, Statement};
use datafusion::sql::sqlparser::ast::{
    self, Expr, FromTable, Ident, ObjectName, Query, Select, SelectItem, SetExpr, TableFactor,
    TableWithJoins, Visit, Visitor,
};

/// Some expressions, and the rows that they are about.
pub(super) struct Scope {
    /// A query with every column in reach.
    pub(super) rows: String,
    pub(super) expressions: Vec<Expr>,
    /// Names that stand for results there, and not for the columns of `rows`.
    pub(super) aliases: HashSet<String>,
}

#[derive(Default)]
pub(super) struct Outline {
    /// Inner ones first.
    pub(super) scopes: Vec<Scope>,
    pub(super) functions: Vec<Ident>,
    pub(super) table_functions: Vec<String>,
    pub(super) double_quoted: HashSet<String>,
    /// Whether the statement names a table that need not exist.
    pub(super) defines_table: bool,
    /// Common table expressions as SQL: those yet to be visited, and those in reach.
    coming: Vec<(usize, String)>,
    in_reach: Vec<String>,
    /// For each open query, the length of `in_reach` before it.
    marks: Vec<usize>,
}

impl Outline {
    pub(super) fn of(statement: &Statement) -> Self {
        let mut outline = Self::default();
        match statement {
            Statement::Statement(statement) => _ = statement.visit(&mut outline),
            Statement::Explain(explain) => return Self::of(&explain.statement),
            Statement::CopyTo(copy) => {
                if let CopyToSource::Query(query) = &copy.source {
                    _ = query.visit(&mut outline);
                }
            }
            _ => outline.defines_table = true,
        }
        outline
    }

    fn add(&mut self, from: &[TableWithJoins], expressions: Vec<Expr>, results: &[SelectItem]) {
        if expressions.is_empty() {
            return;
        }
        let from: Vec<_> = from.iter().map(ToString::to_string).collect();
        let mut rows = match from.is_empty() {
            true => "SELECT 1".to_owned(),
            false => format!("SELECT * FROM {}", from.join(", ")),
        };
        if !self.in_reach.is_empty() {
            rows = format!("WITH {} {rows}", self.in_reach.join(", "));
        }
        let alias = |item: &SelectItem| match item {
            SelectItem::ExprWithAlias { alias, .. } => Some(alias.value.clone()),
            _ => None,
        };
        self.scopes.push(Scope {
            rows,
            expressions,
            aliases: results.iter().filter_map(alias).collect(),
        });
    }
}

/// An expression that fails unless `condition` is true or false.
pub(super) fn as_condition(condition: &Expr) -> Expr {
    Expr::IsTrue(Box::new(condition.clone()))
}

fn last_part(name: &ObjectName) -> Option<&Ident> {
    name.0.last()?.as_ident()
}

impl Visitor for Outline {
    type Break = ();

    fn post_visit_statement(&mut self, statement: &ast::Statement) -> ControlFlow<()> {
        use ast::Statement::{CreateTable, CreateView, Delete, Drop};
        self.defines_table |= matches!(statement, CreateTable(_) | CreateView(_) | Drop { .. });
        if let Delete(delete) = statement {
            let (FromTable::WithFromKeyword(from) | FromTable::WithoutKeyword(from)) = &delete.from;
            self.add(
                from,
                delete.selection.iter().map(as_condition).collect(),
                &[],
            );
        }
        Continue(())
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        self.marks.push(self.in_reach.len());
        let tables = query.with.iter().flat_map(|with| &with.cte_tables);
        let tables = tables.map(|it| (ptr::from_ref::<Query>(&it.query).addr(), it.to_string()));
        self.coming.extend(tables.rev());
        Continue(())
    }

    fn post_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        if let SetExpr::Select(select) = query.body.as_ref() {
            self.add(&select.from, outermost(&query.order_by), &select.projection);
        }
        self.in_reach.truncate(self.marks.pop().unwrap_or_default());
        let finished = self
            .coming
            .pop_if(|(at, _)| *at == ptr::from_ref(query).addr());
        self.in_reach.extend(finished.map(|(_, sql)| sql));
        Continue(())
    }

    fn post_visit_select(&mut self, select: &Select) -> ControlFlow<()> {
        let mut on_rows = outermost(&select.projection);
        on_rows.extend(outermost(&select.from));
        on_rows.extend(select.selection.iter().map(as_condition));
        self.add(&select.from, on_rows, &[]);
        let mut on_results = outermost(&select.group_by);
        on_results.extend(
            select
                .having
                .iter()
                .chain(&select.qualify)
                .map(as_condition),
        );
        self.add(&select.from, on_results, &select.projection);
        Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table {
            name,
            args: Some(_),
            ..
        } = factor
        {
            self.table_functions
                .extend(last_part(name).map(|it| it.value.clone()));
        }
        Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        match expr {
            Expr::Function(call) => self.functions.extend(last_part(&call.name).cloned()),
            Expr::Identifier(name) if name.quote_style == Some('"') => {
                self.double_quoted.insert(name.value.clone());
            }
            _ => {}
        }
        Continue(())
    }
}

fn outermost(syntax: &impl Visit) -> Vec<Expr> {
    at_depth(syntax, 0)
}

pub(super) fn operands_of(expr: &Expr) -> Vec<Expr> {
    match expr {
        // The names of its fields are expressions too, but not columns.
        Expr::CompoundFieldAccess { root, .. } => vec![Expr::clone(root)],
        _ => at_depth(expr, 1),
    }
}

/// The expressions that lie inside exactly `wanted` others, leaving out those of subqueries.
fn at_depth(syntax: &impl Visit, wanted: usize) -> Vec<Expr> {
    #[derive(Default)]
    struct Level {
        wanted: usize,
        depth: usize,
        queries: usize,
        found: Vec<Expr>,
    }

    impl Visitor for Level {
        type Break = ();

        fn pre_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
            self.queries += 1;
            Continue(())
        }

        fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
            self.queries -= 1;
            Continue(())
        }

        fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
            if self.depth == self.wanted && self.queries == 0 && !matches!(expr, Expr::Value(_)) {
                self.found.push(expr.clone());
            }
            self.depth += 1;
            Continue(())
        }

        fn post_visit_expr(&mut self, _: &Expr) -> ControlFlow<()> {
            self.depth -= 1;
            Continue(())
        }
    }

    let mut level = Level {
        wanted,
        ..Level::default()
    };
    _ = syntax.visit(&mut level);
    level.found
}
