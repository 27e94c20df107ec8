//! From text to statements, by DataFusion's parser, with parameters bound and limits checked.

use datafusion::config::SqlParserOptions;
use datafusion::error::DataFusionError;
use datafusion::execution::SessionState;
use datafusion::sql::parser::{DFParser, DFParserBuilder, Statement};
use datafusion::sql::sqlparser::ast::Expr;
use datafusion::sql::sqlparser::dialect::{Dialect, dialect_from_str};
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::params::{Params, bind};
use crate::table::predicate::TextLimits;
use crate::{Error, Result};

pub(crate) fn parse_script(
    script: &str,
    params: &Params,
    options: &SqlParserOptions,
) -> Result<Vec<Statement>> {
    parse(script, params, options, |parser| {
        Ok(parser.parse_statements()?.into())
    })
}

/// Parses text that must be exactly one statement.
pub(crate) fn parse_query(query: &str, state: &SessionState) -> Result<Statement> {
    let statements = parse_script(query, &Params::new(), &state.config_options().sql_parser)?;
    let [statement] = statements.try_into().map_err(|all: Vec<_>| {
        Error::InvalidArgument(format!("expected one query, got {}", all.len()))
    })?;
    Ok(statement)
}

/// Parses text that must be exactly one expression.
pub(crate) fn parse_predicate(predicate: &str, state: &SessionState) -> Result<Expr> {
    let options = &state.config_options().sql_parser;
    parse(predicate, &Params::new(), options, |parser| {
        let expr = parser.parser.parse_expr().map_err(syntax_error)?;
        let end = parser.parser.expect_token(&Token::EOF);
        end.map(|_| expr).map_err(syntax_error)
    })
}

fn parse<T>(
    text: &str,
    params: &Params,
    options: &SqlParserOptions,
    read: impl FnOnce(&mut DFParser) -> Result<T>,
) -> Result<T> {
    let dialect = dialect(options)?;
    let tokens = bind(tokenize(text, dialect.as_ref())?, params)?;
    TextLimits::STATEMENT.check(&tokens).map_err(Error::Query)?;
    let builder = DFParserBuilder::new(tokens)
        .with_dialect(dialect.as_ref())
        .with_recursion_limit(options.recursion_limit);
    read(&mut builder.build()?)
}

/// The text of each statement of a script.
#[cfg(feature = "shell")]
pub(crate) fn split_script(script: &str, options: &SqlParserOptions) -> Result<Vec<String>> {
    let mut characters = script.chars();
    let mut at = (1, 1);
    let mut pieces = Vec::new();
    for token in tokenize(script, dialect(options)?.as_ref())? {
        if token.token != Token::SemiColon {
            continue;
        }
        let mut piece = String::new();
        while at <= (token.span.start.line, token.span.start.column)
            && let Some(character) = characters.next()
        {
            piece.push(character);
            at = match character {
                '\n' => (at.0 + 1, 1),
                _ => (at.0, at.1 + 1),
            };
        }
        pieces.push(piece);
    }
    pieces.push(characters.collect());
    Ok(pieces)
}

fn dialect(options: &SqlParserOptions) -> Result<Box<dyn Dialect>> {
    dialect_from_str(options.dialect)
        .ok_or_else(|| Error::InvalidOption(format!("unknown SQL dialect {}", options.dialect)))
}

fn tokenize(text: &str, dialect: &dyn Dialect) -> Result<Vec<TokenWithSpan>> {
    let tokens = Tokenizer::new(dialect, text).tokenize_with_location();
    tokens.map_err(|error| syntax_error(error.into()))
}

fn syntax_error(error: ParserError) -> Error {
    DataFusionError::from(error).into()
}
