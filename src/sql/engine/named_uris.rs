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

#[cfg(test)]
mod tests {
    use datafusion::sql::sqlparser::dialect::GenericDialect;
    use datafusion::sql::sqlparser::parser::Parser;

    use super::*;

    /// Options may choose another store or version, and a changer must find the latest itself.
    #[test]
    fn only_readers_without_options_count() {
        let text = "SELECT * FROM nd_points('a', 'v'), nd_points('b', {'version': 1}), \
                    nd_compact('c'), nd_datasets('d' || 'e'), 'f.parquet' \
                    WHERE EXISTS (SELECT 1 FROM nd_datasets('g'))";
        let mut parser = Parser::new(&GenericDialect).try_with_sql(text).unwrap();
        assert_eq!(named_uris(&parser.parse_query().unwrap()), ["a", "g"]);
    }
}
