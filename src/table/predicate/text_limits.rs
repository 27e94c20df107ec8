//! Refuses SQL whose tree would be too deep to walk.
//!
//! The parser limits nesting, but builds `a + b + c + …` and `… UNION …` in a loop. Visiting or
//! even dropping such a tree overflows the stack, so the check must come first, on the tokens.

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::Result;

/// How much a text may hold.
pub(crate) struct TextLimits {
    /// Words and operators. Literals and commas are free, so that a long `IN` list is allowed.
    words: usize,
    /// Operators on one path from the root of an expression.
    operators: usize,
    /// Brackets inside each other. The parser has no limit for those of a type.
    brackets: usize,
    /// Queries and joined tables in one statement.
    relations: usize,
}

/// What lies between one pair of brackets.
#[derive(Default)]
struct Group {
    /// Operators in the list item being read.
    operators: usize,
    /// The depth of the deepest group in that item.
    inner: usize,
    /// The depth of the deepest finished item.
    deepest: usize,
    in_from: bool,
}

impl Group {
    fn end_item(&mut self) {
        self.deepest = self.depth();
        (self.operators, self.inner) = (0, 0);
    }

    fn depth(&self) -> usize {
        self.deepest.max(self.operators + self.inner)
    }
}

impl TextLimits {
    /// For a script, which may be of any length.
    pub const STATEMENT: Self = Self {
        words: usize::MAX,
        operators: 1000,
        brackets: 200,
        relations: 500,
    };

    /// For a lone condition. One of this length is safe to parse, and its tree then tells its depth
    /// exactly, where the tokens give only an upper bound.
    pub const CONDITION: Self = Self {
        words: 50_000,
        operators: usize::MAX,
        brackets: usize::MAX,
        relations: usize::MAX,
    };

    /// The error says which limit is passed.
    pub fn check(&self, tokens: &[TokenWithSpan]) -> Result<(), String> {
        let mut outer: Vec<Group> = Vec::new();
        let mut group = Group::default();
        let (mut relations, mut words, mut previous) = (0, 0, &Token::EOF);
        for token in tokens {
            match (previous, &token.token) {
                (_, Token::Whitespace(_)) => continue,
                (_, Token::Comma | Token::Number(..) | Token::SingleQuotedString(_)) => {}
                (Token::Comma, Token::Minus) => {}
                _ => words += 1,
            }
            previous = &token.token;
            match &token.token {
                Token::LParen | Token::LBracket | Token::LBrace => {
                    // A subscript is an operator: `a[1][1][1]…`.
                    group.operators += usize::from(token.token == Token::LBracket);
                    outer.push(std::mem::take(&mut group));
                }
                Token::RParen | Token::RBracket | Token::RBrace => {
                    if let Some(parent) = outer.pop() {
                        let depth = std::mem::replace(&mut group, parent).depth();
                        group.inner = group.inner.max(depth + 1);
                    }
                }
                Token::SemiColon if outer.is_empty() => (group, relations) = (Group::default(), 0),
                Token::Comma => {
                    relations += usize::from(group.in_from);
                    group.end_item();
                }
                Token::Word(word) => match word.keyword {
                    Keyword::SELECT | Keyword::VALUES | Keyword::TABLE => group.in_from = false,
                    Keyword::WHERE | Keyword::GROUP | Keyword::ORDER => group.in_from = false,
                    Keyword::FROM => {
                        group.in_from = true;
                        relations += 1;
                    }
                    Keyword::JOIN | Keyword::UNION | Keyword::EXCEPT | Keyword::INTERSECT => {
                        relations += 1;
                        group.end_item();
                    }
                    Keyword::WHEN => group.end_item(),
                    keyword => group.operators += usize::from(is_operator(keyword)),
                },
                Token::Number(..) | Token::Placeholder(_) => {}
                Token::SingleQuotedString(_) => {}
                _ => group.operators += 1,
            }
            if words > self.words {
                return Err(format!(
                    "it has more than {} words and operators",
                    self.words
                ));
            }
            if group.depth() > self.operators {
                return Err(format!(
                    "an expression is too long: it chains more than {} operators; \
                     use IN (…) or a join for many values",
                    self.operators
                ));
            }
            if outer.len() > self.brackets {
                return Err(format!(
                    "an expression is too deep: it nests more than {} brackets",
                    self.brackets
                ));
            }
            if relations > self.relations {
                return Err(format!(
                    "a statement is too long: it has more than {} queries and joins",
                    self.relations
                ));
            }
        }
        Ok(())
    }
}

/// Whether a word can put the expression before or after it one level deeper.
fn is_operator(keyword: Keyword) -> bool {
    use Keyword::*;
    matches!(
        keyword,
        AND | OR
            | XOR
            | NOT
            | NOTNULL
            | IS
            | IN
            | BETWEEN
            | LIKE
            | ILIKE
            | RLIKE
            | REGEXP
            | SIMILAR
            | MATCH
            | MEMBER
            | OVERLAPS
            | AT
            | COLLATE
            | DIV
            | OPERATOR
            | INTERVAL
            | CASE
            | EXPLAIN
            | PIVOT
            | UNPIVOT
            | MINUS
    )
}

#[cfg(test)]
mod tests {
    use datafusion::sql::sqlparser::dialect::GenericDialect;
    use datafusion::sql::sqlparser::tokenizer::Tokenizer;

    use super::*;

    fn accepts(sql: &str) -> bool {
        let mut tokenizer = Tokenizer::new(&GenericDialect, sql);
        TextLimits::STATEMENT
            .check(&tokenizer.tokenize_with_location().unwrap())
            .is_ok()
    }

    #[test]
    fn wide_statements_pass() {
        assert!(accepts(&format!(
            "SELECT a IN ({}0)",
            "-1, ".repeat(20_000)
        )));
        let arms = "WHEN a = 1 THEN 2 ".repeat(5000);
        assert!(accepts(&format!("SELECT CASE {arms} END")));
        assert!(accepts(&"SELECT 1 + 1 FROM t;".repeat(5000)));
    }

    #[test]
    fn deep_statements_do_not() {
        for link in [
            "+ 1",
            "OR a",
            "::int",
            "[1]",
            "IS NULL",
            "UNION SELECT 1, 2",
        ] {
            let chain = format!(" {link}").repeat(5000);
            assert!(!accepts(&format!("SELECT a{chain}")), "{link}");
        }
        assert!(!accepts(&format!("SELECT 1 FROM t{}", ", t".repeat(5000))));
        // Each group is short, but each is the deepest operand of the next.
        let group = format!("{})", " + 1".repeat(600));
        assert!(!accepts(&format!("SELECT ((1{group}{group}")));
    }
}
