//! Exact filters on the stored columns of a table.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema};
use datafusion::logical_expr::Expr;
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};
use datafusion::sql::sqlparser::ast::{self, Ident, Visit, VisitMut, Visitor};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};
use lance_datafusion::planner::Planner;

use super::{Leaves, Table, names};
use crate::{Error, Result};

const MAX_BYTES: usize = 4 << 20;
/// Words and operators. Literals and commas are free, so that a long `IN` list is allowed.
const MAX_TOKENS: usize = 50_000;
/// Each `AND` or `OR` in a chain is one level.
const MAX_DEPTH: usize = 500;

fn refusal(text: &str, cause: impl std::fmt::Display) -> Error {
    let mut shown: String = text.chars().take(200).collect();
    if shown.len() < text.len() {
        shown.push('…');
    }
    Error::InvalidArgument(format!("bad filter {shown:?}: {cause}"))
}

fn tokens(text: &str) -> Result<Vec<Token>> {
    if text.len() > MAX_BYTES {
        return Err(refusal(
            text,
            format_args!("it is longer than {MAX_BYTES} bytes"),
        ));
    }
    let tokens = Tokenizer::new(&GenericDialect {}, text).tokenize();
    tokens.map_err(|error| refusal(text, error))
}

/// Parses `text` as exactly one SQL expression. Lance's parser ignores what follows the first.
pub(crate) fn parse_expression(text: &str) -> Result<ast::Expr> {
    let tokens = tokens(text)?;
    let is_free = |token: &&Token| {
        matches!(
            token,
            Token::Whitespace(_) | Token::Comma | Token::Number(..) | Token::SingleQuotedString(_)
        )
    };
    if tokens.len() - tokens.iter().filter(is_free).count() > MAX_TOKENS {
        let cause = format_args!("it has more than {MAX_TOKENS} words and operators");
        return Err(refusal(text, cause));
    }
    let mut parser = Parser::new(&GenericDialect {}).with_tokens(tokens);
    let expression = parser.parse_expr().map_err(|error| refusal(text, error))?;
    if Visit::visit(&expression, &mut Depth(0)).is_break() {
        let cause = format_args!("it is nested over {MAX_DEPTH} deep; write a long OR as IN (...)");
        return Err(refusal(text, cause));
    }
    match parser.peek_token().token {
        Token::EOF => Ok(expression),
        next => Err(refusal(
            text,
            format_args!(
                "'{next}' follows a complete condition. Join conditions with AND or OR, as in \
                 \"a = 1 AND b = 2\", and put nothing after the last"
            ),
        )),
    }
}

struct Depth(usize);

impl Visitor for Depth {
    type Break = ();

    fn pre_visit_expr(&mut self, _: &ast::Expr) -> ControlFlow<()> {
        self.0 += 1;
        match self.0 > MAX_DEPTH {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    }

    fn post_visit_expr(&mut self, _: &ast::Expr) -> ControlFlow<()> {
        self.0 -= 1;
        ControlFlow::Continue(())
    }
}

/// Finds the columns that a filter names, and gives each its stored name.
struct Columns<'a> {
    table: &'a Table,
    /// Real names by stored name.
    found: HashMap<String, String>,
    /// Identifiers that name a field of a struct, by address.
    members: HashSet<usize>,
    renamed: bool,
}

impl Columns<'_> {
    fn resolve(&mut self, ident: &mut Ident) -> Result<(), String> {
        let layout = self.table.layout();
        let is_key = ident.value == "_key" && layout.position("_key").is_none();
        let name = if is_key { names::KEY } else { &ident.value };
        let Some(stored) = layout.stored_field(name) else {
            // Lance would take a name in another case, and change its mind when the table grows.
            let mut known = layout.schema.fields().iter().map(|field| field.name());
            let hint = known.find(|known| known.eq_ignore_ascii_case(name));
            let hint = hint.map(|known| format!("; names are case-sensitive, so write {known}"));
            return Err(format!(
                "the table has no column '{ident}'{}",
                hint.unwrap_or_default()
            ));
        };
        self.found.insert(stored.name.clone(), name.into());
        if stored.name != ident.value {
            *ident = Ident::with_quote('`', &stored.name);
            self.renamed = true;
        }
        Ok(())
    }
}

impl ast::VisitorMut for Columns<'_> {
    type Break = String;

    fn pre_visit_expr(&mut self, expr: &mut ast::Expr) -> ControlFlow<String> {
        let address = |expr: &ast::Expr| std::ptr::from_ref(expr).addr();
        let is_member = self.members.contains(&address(expr));
        let resolved = match expr {
            ast::Expr::Identifier(ident) if !is_member => self.resolve(ident),
            ast::Expr::CompoundIdentifier(idents) if !is_member => self.resolve(&mut idents[0]),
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

/// Parses a filter in Lance's SQL, refusing what Lance would silently misread.
pub(crate) fn parse_lance_filter(text: &str, table: &Table) -> Result<Expr> {
    for token in tokens(text)? {
        if let Token::Word(word) = token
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
    let mut expression = parse_expression(text)?;
    let mut columns = Columns {
        table,
        found: HashMap::new(),
        members: HashSet::new(),
        renamed: false,
    };
    if let ControlFlow::Break(cause) = VisitMut::visit(&mut expression, &mut columns) {
        return Err(refusal(text, cause));
    }
    let fields = columns.found.iter().filter_map(|(stored, real)| {
        let field = table.layout().field(real)?;
        Some(Field::new(stored, field.data_type().clone(), true))
    });
    let planner = Planner::new(Arc::new(Schema::new(fields.collect::<Vec<_>>())));
    let parsed = match columns.renamed {
        true => planner.parse_filter(&expression.to_string()),
        false => planner.parse_filter(text),
    };
    let expr = parsed.and_then(|expr| planner.optimize_expr(expr));
    let expr = expr.map_err(|error| refusal(text, Error::from(error)))?;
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
    RowFilter::new(real.data.clone(), &table.schema()).map_err(|error| refusal(text, error))?;
    Ok(real.data)
}

/// A condition, ready to be tested on just the leaves that it names.
#[derive(Debug, Clone)]
pub(crate) struct RowFilter {
    schema: SchemaRef,
    condition: Arc<dyn PhysicalExpr>,
}

impl RowFilter {
    /// `expr` has its types coerced, and names columns of `table_schema` without a qualifier.
    pub fn new(expr: Expr, table_schema: &Schema) -> Result<Self> {
        let mut leaves = Leaves::default();
        leaves.add_expr(&expr);
        let schema = leaves.schema(table_schema);
        let columns = DFSchema::try_from(schema.clone())?;
        let condition = create_physical_expr(&expr, &columns, &Default::default())?;
        match condition.data_type(&schema)? {
            DataType::Boolean | DataType::Null => Ok(Self { schema, condition }),
            other => Err(Error::InvalidArgument(format!(
                "a condition must be true or false, but this one gives {other}"
            ))),
        }
    }

    /// The leaves that [`Self::evaluate`] needs.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The rows where the condition is true, and not null.
    pub fn evaluate(&self, batch: &RecordBatch) -> Result<BooleanBuffer> {
        let rows = batch.num_rows();
        let result = self.condition.evaluate(batch)?.into_array(rows)?;
        Ok(match result.as_boolean_opt() {
            None => BooleanBuffer::new_unset(rows),
            Some(result) => match result.nulls() {
                None => result.values().clone(),
                Some(nulls) => result.values() & nulls.inner(),
            },
        })
    }
}
