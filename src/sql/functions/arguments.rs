//! The arguments of a table function: constants by position, then a struct of options.
//!
//! No message here shows a value that could be a storage option.

use std::collections::{BTreeMap, VecDeque};

use arrow::array::ArrayRef;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;

use super::options::{Options, entries, parsed, text, texts};
use super::when::When;
use crate::sql::help::Help;
use crate::{Error, Result};

pub(crate) struct Arguments {
    help: &'static Help,
    values: VecDeque<ScalarValue>,
}

impl Arguments {
    pub(super) fn new(help: &'static Help, exprs: &[Expr]) -> Result<Self> {
        let constant = |(index, expr): (usize, &Expr)| match expr {
            Expr::Literal(value, _) => Ok(value.clone()),
            _ => Err(Error::InvalidArgument(format!(
                "{}: argument {} is not a constant; put text in single quotes",
                help.syntax,
                index + 1
            ))),
        };
        let values = exprs.iter().enumerate().map(constant);
        Ok(Self {
            help,
            values: values.collect::<Result<_>>()?,
        })
    }

    fn misuse(&self, cause: &str) -> Error {
        Error::InvalidArgument(format!("{}: {cause}", self.help.syntax))
    }

    /// The next argument, unless it is the options or there is none.
    fn next(&mut self) -> Option<ScalarValue> {
        self.values
            .pop_front_if(|value| !matches!(value, ScalarValue::Struct(_)))
    }

    pub(super) fn optional_text(&mut self, name: &str) -> Result<Option<String>> {
        match self.next() {
            None | Some(ScalarValue::Null) => Ok(None),
            Some(value) => text(&value)
                .map(Some)
                .ok_or_else(|| self.misuse(&format!("{name} must be text"))),
        }
    }

    pub(super) fn text(&mut self, name: &str) -> Result<String> {
        self.optional_text(name)?
            .ok_or_else(|| self.misuse(&format!("{name} is missing")))
    }

    /// A list of text, or one text.
    pub(super) fn texts(&mut self, name: &str) -> Result<Vec<String>> {
        let texts = self.next().as_ref().and_then(texts);
        texts.ok_or_else(|| self.misuse(&format!("{name} must be text or a list of text")))
    }

    /// A number or a tag.
    pub(super) fn optional_version(&mut self, name: &str) -> Result<Option<When>> {
        let Some(value) = self.next().filter(|it| !it.is_null()) else {
            return Ok(None);
        };
        let number = parsed(&value).filter(|_| value.data_type().is_numeric());
        let when = text(&value).map(When::Text).or(number.map(When::Version));
        when.map(Some).ok_or_else(|| self.no_version(name))
    }

    pub(super) fn version(&mut self, name: &str) -> Result<When> {
        (self.optional_version(name)?).ok_or_else(|| self.no_version(name))
    }

    fn no_version(&self, name: &str) -> Error {
        self.misuse(&format!(
            "{name} must be a whole number, 0 or more, or a tag"
        ))
    }

    /// A struct that is not the options: each name with an array of its one value.
    pub(super) fn fields(&mut self, name: &str) -> Result<Vec<(String, ArrayRef)>> {
        let Some(ScalarValue::Struct(fields)) = self.values.pop_front() else {
            return Err(self.misuse(&format!("{name} must be a struct, as {{'name': value}}")));
        };
        entries(&fields)?;
        let names = fields.column_names().into_iter().map(String::from);
        Ok(names.zip(fields.columns().iter().cloned()).collect())
    }

    /// The last positional argument, which may also be among the options, and those.
    pub(super) fn text_or_option(
        mut self,
        name: &'static str,
    ) -> Result<(Option<String>, Options)> {
        let (first, function) = (self.optional_text(name)?, self.help.name);
        let mut options = self.options()?;
        match (first, options.text(name)?) {
            (Some(_), Some(_)) => Err(Error::InvalidOption(format!(
                "{function}: {name} is given twice"
            ))),
            (first, second) => Ok((first.or(second), options)),
        }
    }

    /// Ends the positional arguments.
    pub(super) fn options(mut self) -> Result<Options> {
        let values = match self.values.pop_front() {
            None | Some(ScalarValue::Null) if self.values.is_empty() => BTreeMap::new(),
            Some(ScalarValue::Struct(options)) if self.values.is_empty() => entries(&options)?,
            _ => {
                return Err(self.misuse("too many arguments; options go last, as {'name': value}"));
            }
        };
        Ok(Options::new(self.help.name, "", values))
    }
}
