//! Parses exact filters, in Lance's SQL, on the stored columns of a table.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use datafusion::common::Column;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::sql::sqlparser::ast::{self, Ident, Value, Visit, Visitor};
use datafusion::sql::sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Whitespace};
use lance_datafusion::planner::Planner;

use super::condition::{Compiler, Condition};
use super::functions::FunctionInfo;
use super::parse::{parse_expression, refusal, tokens};
use crate::table::handle::Table;
use crate::table::schema::names;
use crate::{Error, Result};

/// Finds the columns that a filter names, and the literals on which Lance would panic.
struct ColumnResolver<'a> {
    table: &'a Table,
    /// Real names by stored name.
    found: HashMap<String, String>,
    /// Identifiers that name a field of a struct, by address.
    members: HashSet<usize>,
    /// The stored name for each place that has another.
    renamed: BTreeMap<Span, String>,
}

impl ColumnResolver<'_> {
    fn resolve(&mut self, ident: &Ident) -> Result<(), String> {
        let table_schema = self.table.table_schema();
        let is_key = ident.value == "_key" && table_schema.position("_key").is_none();
        let name = if is_key { names::KEY } else { &ident.value };
        let Some(stored) = table_schema.stored_field(name) else {
            // Lance would take a name in another case, and change its mind when the table grows.
            let mut known = table_schema.arrow.fields().iter().map(|field| field.name());
            let hint = known.find(|known| known.eq_ignore_ascii_case(name));
            let hint = hint.map(|known| format!("; names are case-sensitive, so write {known}"));
            return Err(format!(
                "the table has no column '{ident}'{}",
                hint.unwrap_or_default()
            ));
        };
        self.found.insert(stored.name.clone(), name.into());
        if stored.name != ident.value {
            self.renamed.insert(ident.span, stored.name.clone());
        }
        Ok(())
    }

    /// `text` with the stored names. Printing the parsed expression instead would change
    /// literals that hold quotes, and so the meaning.
    fn with_stored_names(&self, text: &str) -> String {
        let mut renamed = self.renamed.iter().peekable();
        let (mut result, mut at) = (String::new(), Location::new(1, 1));
        for character in text.chars() {
            renamed.next_if(|(span, _)| span.end <= at);
            match renamed.peek() {
                Some((span, name)) if span.start == at => result += &format!("`{name}`"),
                Some((span, _)) if span.start < at => {}
                _ => result.push(character),
            }
            at = match character {
                '\n' => Location::new(at.line + 1, 1),
                _ => Location::new(at.line, at.column + 1),
            };
        }
        result
    }
}

impl Visitor for ColumnResolver<'_> {
    type Break = String;

    fn pre_visit_value(&mut self, literal: &ast::ValueWithSpan) -> ControlFlow<String> {
        match literal.value {
            Value::Number(..)
            | Value::SingleQuotedString(_)
            | Value::HexStringLiteral(_)
            | Value::Boolean(_)
            | Value::Null => ControlFlow::Continue(()),
            _ => ControlFlow::Break(format!(
                "{literal} is not supported; write a number, or text in plain single quotes"
            )),
        }
    }

    fn pre_visit_expr(&mut self, expr: &ast::Expr) -> ControlFlow<String> {
        let address = |expr: &ast::Expr| std::ptr::from_ref(expr).addr();
        let is_member = self.members.contains(&address(expr));
        let resolved = match expr {
            ast::Expr::Identifier(ident) if !is_member => self.resolve(ident),
            ast::Expr::CompoundIdentifier(idents) if !is_member => self.resolve(&idents[0]),
            ast::Expr::CompoundFieldAccess { access_chain, .. } => {
                for access in access_chain {
                    if let ast::AccessExpr::Dot(member) = access {
                        self.members.insert(address(member));
                    }
                }
                Ok(())
            }
            _ => Ok(()),
        };
        resolved.map_or_else(ControlFlow::Break, ControlFlow::Continue)
    }
}

/// Whether some `/*` is neither inside quotes or a line comment, nor opens a plain comment.
fn has_odd_comment(tokens: &[TokenWithSpan], text: &str) -> bool {
    let openings = |text: &str| text.matches("/*").count();
    let plain = tokens.iter().map(|token| match &token.token {
        Token::SingleQuotedString(inside)
        | Token::Whitespace(Whitespace::SingleLineComment {
            comment: inside, ..
        }) => openings(inside),
        Token::Word(word) => openings(&word.value),
        Token::Whitespace(Whitespace::MultiLineComment(_)) => 1,
        _ => 0,
    });
    plain.sum::<usize>() != openings(text)
}

/// Parses a filter in Lance's SQL, refusing what Lance would silently misread.
pub(crate) fn parse_lance_filter(text: &str, table: &Table) -> Result<Condition> {
    let tokens = tokens(text)?;
    // Lance's dialect reads these otherwise than the one that checks the filter.
    if has_odd_comment(&tokens, text) {
        return Err(refusal(text, "a comment is nested, or starts with /*!"));
    }
    for token in tokens {
        if let Token::Word(word) = token.token
            && word.quote_style == Some('"')
        {
            let word = word.value;
            return Err(refusal(
                text,
                format_args!(
                    "double quotes are ambiguous: write `{word}` for a name, or '{word}' for text"
                ),
            ));
        }
    }
    let expression = parse_expression(text)?;
    let mut columns = ColumnResolver {
        table,
        found: HashMap::new(),
        members: HashSet::new(),
        renamed: BTreeMap::new(),
    };
    if let ControlFlow::Break(cause) = Visit::visit(&expression, &mut columns) {
        return Err(refusal(text, cause));
    }
    let fields = columns.found.iter().filter_map(|(stored, real)| {
        let field = table.table_schema().field(real)?;
        Some(Field::new(stored, field.data_type().clone(), true))
    });
    let planner = Planner::new(Arc::new(Schema::new(fields.collect::<Vec<_>>())));
    let parsed = planner.parse_filter(&columns.with_stored_names(text));
    let expr = parsed.and_then(|expr| planner.optimize_expr(expr));
    let expr = expr.map_err(|error| match Error::from(error) {
        error if error.to_string().contains("literal of type 'List") => refusal(
            text,
            "a list cannot be compared with one value; to test a variable's values, use \
             array_has, prune= or SQL",
        ),
        error => refusal(text, error),
    })?;
    let real = expr.transform_up(|expr| {
        Ok(
            match expr
                .try_as_col()
                .and_then(|column| columns.found.get(&column.name))
            {
                Some(real) => Transformed::yes(Expr::Column(Column::from_name(real))),
                None => Transformed::no(expr),
            },
        )
    })?;
    let compiler = Compiler {
        schema: &table.schema(),
        functions: FunctionInfo::unknown,
        props: &ExecutionProps::new(),
    };
    compiler
        .compile(real.data)
        .map_err(|error| refusal(text, error))
}
