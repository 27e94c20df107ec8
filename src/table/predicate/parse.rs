//! Reads the text of a condition as one SQL expression, within its limits.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{self, Visit, Visitor};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::text_limits::TextLimits;
use crate::{Error, Result};

const MAX_BYTES: usize = 4 << 20;

/// Each `AND` or `OR` in a chain is one level.
const MAX_DEPTH: usize = 500;

pub(super) fn refusal(text: &str, cause: impl std::fmt::Display) -> Error {
    let mut shown: String = text.chars().take(200).collect();
    if shown.len() < text.len() {
        shown.push('…');
    }
    Error::InvalidArgument(format!("bad filter {shown:?}: {cause}"))
}

pub(super) fn tokens(text: &str) -> Result<Vec<TokenWithSpan>> {
    if text.len() > MAX_BYTES {
        return Err(refusal(
            text,
            format_args!("it is longer than {MAX_BYTES} bytes"),
        ));
    }
    let tokens = Tokenizer::new(&GenericDialect {}, text).tokenize_with_location();
    tokens.map_err(|error| refusal(text, error))
}

/// Parses `text` as exactly one SQL expression. Lance's parser ignores what follows the first.
pub(crate) fn parse_expression(text: &str) -> Result<ast::Expr> {
    let tokens = tokens(text)?;
    (TextLimits::CONDITION.check(&tokens)).map_err(|cause| refusal(text, cause))?;
    let mut parser = Parser::new(&GenericDialect {}).with_tokens_with_locations(tokens);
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
