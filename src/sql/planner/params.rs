//! Binds `$name` and `$1`.
//!
//! A value takes the place of its placeholder among the tokens, so it works wherever a literal
//! does, such as in the arguments of a table function. Text stays one token whatever it holds.

use std::collections::HashMap;

use arrow::array::Array;
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::{Error, Result};

/// The values of a script's placeholders, by their names without the `$`.
pub type Params = HashMap<String, ScalarValue>;

pub(super) fn bind(tokens: Vec<TokenWithSpan>, params: &Params) -> Result<Vec<TokenWithSpan>> {
    if params.is_empty() {
        return Ok(tokens);
    }
    let mut bound: Vec<TokenWithSpan> = Vec::with_capacity(tokens.len());
    for token in tokens {
        let Token::Placeholder(placeholder) = &token.token else {
            bound.push(token);
            continue;
        };
        let value = placeholder.get(1..).and_then(|name| params.get(name));
        let value = value.ok_or_else(|| {
            Error::InvalidArgument(format!("params has no value for {placeholder}"))
        })?;
        let mut before = bound.iter().rev().map(|token| &token.token);
        let mut previous = || before.find(|token| !matches!(token, Token::Whitespace(_)));
        let is_in = |token: &Token| matches!(token, Token::Word(w) if w.keyword == Keyword::IN);
        let mut literal = Literal::default();
        match (value, previous(), previous()) {
            (ScalarValue::List(list), Some(last), _) if is_in(last) => {
                literal.0.push(Token::LParen);
                literal.members(&list.value(0))?;
                literal.0.push(Token::RParen);
            }
            (ScalarValue::List(list), Some(Token::LParen), Some(word)) if is_in(word) => {
                literal.members(&list.value(0))?;
            }
            _ => literal.value(value)?,
        }
        let placed = |part| TokenWithSpan::new(part, token.span);
        bound.extend(literal.0.into_iter().map(placed));
    }
    Ok(bound)
}

#[derive(Default)]
struct Literal(Vec<Token>);

impl Literal {
    fn value(&mut self, value: &ScalarValue) -> Result<()> {
        let data_type = value.data_type();
        match value {
            _ if value.is_null() => self.keywords("NULL"),
            ScalarValue::Boolean(Some(true)) => self.keywords("TRUE"),
            ScalarValue::Boolean(Some(false)) => self.keywords("FALSE"),
            ScalarValue::Float64(Some(number)) if number.is_finite() => {
                self.number(format!("{number:?}"));
            }
            ScalarValue::Float16(_) | ScalarValue::Float32(_) => {
                self.value(&value.cast_to(&DataType::Float64)?)?;
            }
            ScalarValue::Binary(Some(bytes)) => {
                let hex = bytes.iter().map(|byte| format!("{byte:02x}"));
                self.0.push(Token::HexStringLiteral(hex.collect()));
            }
            ScalarValue::List(list) => {
                self.0.push(Token::LBracket);
                self.items(&list.value(0))?;
                self.0.push(Token::RBracket);
            }
            // SQL has no empty struct.
            ScalarValue::Struct(fields) if fields.num_columns() == 0 => self.keywords("NULL"),
            ScalarValue::Struct(fields) => {
                self.0.push(Token::LBrace);
                for (index, (name, child)) in
                    fields.fields().iter().zip(fields.columns()).enumerate()
                {
                    self.0.extend((index > 0).then_some(Token::Comma));
                    let name = Token::SingleQuotedString(name.name().clone());
                    self.0.extend([name, Token::Colon]);
                    self.items(child)?;
                }
                self.0.push(Token::RBrace);
            }
            _ if data_type.is_integer() => self.number(value.to_string()),
            _ if data_type.is_string() => self.0.push(Token::SingleQuotedString(value.to_string())),
            _ if matches!(data_type, DataType::Timestamp(..) | DataType::Duration(_)) => {
                let ticks = value.cast_to(&DataType::Int64)?.to_string();
                self.cast(Token::Number(ticks, false), &data_type);
            }
            _ if data_type.is_nested() => {
                return Err(Error::InvalidArgument(format!(
                    "a parameter cannot have the type {data_type}"
                )));
            }
            _ => {
                let text = value.cast_to(&DataType::Utf8)?.to_string();
                self.cast(Token::SingleQuotedString(text), &data_type);
            }
        }
        Ok(())
    }

    fn number(&mut self, text: String) {
        match text.strip_prefix('-') {
            Some(digits) => {
                let digits = Token::Number(digits.into(), false);
                self.0
                    .extend([Token::LParen, Token::Minus, digits, Token::RParen]);
            }
            None => self.0.push(Token::Number(text, false)),
        }
    }

    fn items(&mut self, items: &dyn Array) -> Result<()> {
        for index in 0..items.len() {
            self.0.extend((index > 0).then_some(Token::Comma));
            self.value(&ScalarValue::try_from_array(items, index)?)?;
        }
        Ok(())
    }

    /// The inside of `IN (…)`, which SQL does not allow to be empty.
    fn members(&mut self, items: &dyn Array) -> Result<()> {
        if items.is_empty() {
            self.keywords("SELECT NULL WHERE FALSE");
        }
        self.items(items)
    }

    fn keywords(&mut self, words: &str) {
        self.0.extend(words.split(' ').map(Token::make_keyword));
    }

    fn cast(&mut self, value: Token, to: &DataType) {
        self.0.extend([
            Token::make_word("arrow_cast", None),
            Token::LParen,
            value,
            Token::Comma,
            Token::SingleQuotedString(to.to_string()),
            Token::RParen,
        ]);
    }
}
