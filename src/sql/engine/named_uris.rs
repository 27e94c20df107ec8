//! The tables that a query names by URI, as far as its text alone tells.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    self, Expr, FunctionArg, FunctionArgExpr, TableFactor, Value, Visit, Visitor,
};

use crate::sql::functions::READERS;

/// The first argument of each reading function whose arguments are all plain text, and so hold no
/// options.
pub(super) fn named_uris(query: &ast::Query) -> Vec<String> {
    let mut uris = Uris(Vec::new());
    let _ = query.visit(&mut uris);
    uris.0
}

struct Uris(Vec<String>);

impl Visitor for Uris {
    type Break = ();

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table {
            name,
            args: Some(call),
            ..
        } = factor
            && let name = name.to_string()
            && READERS.iter().any(|reader| reader.help.name == name)
            && call.args.iter().all(|argument| text(argument).is_some())
        {
            self.0.extend(call.args.first().and_then(text).cloned());
        }
        ControlFlow::Continue(())
    }
}

fn text(argument: &FunctionArg) -> Option<&String> {
    match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Value(literal)))
            if let Value::SingleQuotedString(text) = &literal.value =>
        {
            Some(text)
        }
        _ => None,
    }
}
