//! DataFusion's errors at a length that can be read. They spell out whole types and values, and
//! list every column.

use datafusion::common::{Column, DataFusionError, SchemaError};

use super::spelling::{a_few, did_you_mean, identifier, nearest};

/// The bytes that stay of the start and of the end of a long message. The cause often comes last.
const KEPT: (usize, usize) = (900, 300);
/// The bytes of a struct type beyond which its fields are left out.
const LONG_STRUCT: usize = 100;

pub(super) fn brief(error: &DataFusionError) -> String {
    bounded(match UnknownColumn::of(error) {
        Some(unknown) => unknown.message(),
        None => without_long_structs(&error.strip_backtrace()),
    })
}

/// A name in a query that is none of the columns in reach.
pub(crate) struct UnknownColumn<'a> {
    /// The parts between the dots, less a known table in front. DataFusion takes all but the last
    /// for a table, though they may be a column and its fields.
    pub(crate) path: Vec<String>,
    columns: &'a [Column],
}

impl<'a> UnknownColumn<'a> {
    pub(crate) fn of(error: &'a DataFusionError) -> Option<Self> {
        let DataFusionError::SchemaError(cause, _) = error.find_root() else {
            return None;
        };
        let SchemaError::FieldNotFound {
            field,
            valid_fields: columns,
        } = cause.as_ref()
        else {
            return None;
        };
        let mut path: Vec<_> = field.relation.iter().flat_map(|it| it.to_vec()).collect();
        let mut tables = columns.iter().filter_map(|it| it.relation.as_ref());
        if let Some(at) = tables.find_map(|table| path.iter().position(|it| it == table.table())) {
            path.drain(..=at);
        }
        path.push(field.name.clone());
        Some(Self { path, columns })
    }

    /// The column that the first part probably means.
    pub(crate) fn nearest(&self) -> Option<&'a str> {
        nearest(&self.path[0], self.columns.iter().map(Column::name))
    }

    /// The message that needs to know nothing of the tables but the names of their columns.
    pub(crate) fn message(&self) -> String {
        let name = &self.path[0];
        let start = format!("there is no column {}", identifier(name));
        let second = |column: &&Column| Some(&column.name) == self.path.get(1);
        let meant = match self.columns.iter().find(second) {
            Some(column) if let Some(table) = &column.relation => {
                let written = format!("{}.{}", identifier(table.table()), identifier(&column.name));
                return format!(
                    "there is no table or column {} here; did you mean {written}?",
                    identifier(name)
                );
            }
            _ => self.nearest(),
        };
        match meant {
            Some(meant) if meant == name => {
                format!("{start} in that table, but another table of the query has it")
            }
            Some(meant) => format!("{start}; {}", did_you_mean(name, meant, &identifier(meant))),
            None if self.columns.is_empty() => format!("{start}; text goes in single quotes"),
            None => format!(
                "{start}; the columns are {}. DESCRIBE lists those of a table or a query, and \
                 text goes in single quotes",
                a_few(self.columns.iter().map(|column| identifier(&column.name)))
            ),
        }
    }
}

fn without_long_structs(mut message: &str) -> String {
    const START: &str = "Struct(";
    let mut short = String::new();
    while let Some((before, rest)) = message.split_once(START) {
        short.extend([before, START]);
        let mut depth = 1;
        let end = rest.bytes().position(|byte| {
            depth += i64::from(byte == b'(') - i64::from(byte == b')');
            depth == 0
        });
        message = match end {
            Some(end) if end > LONG_STRUCT => {
                short.push('…');
                &rest[end..]
            }
            Some(_) => rest,
            None => return short + rest,
        };
    }
    short + message
}

/// Cuts between words, since half of a credential could no longer be found and blanked out.
pub(super) fn bounded(message: String) -> String {
    if message.len() <= KEPT.0 + KEPT.1 {
        return message;
    }
    let start = &message[..message.floor_char_boundary(KEPT.0)];
    let end = &message[message.ceil_char_boundary(message.len() - KEPT.1)..];
    let start = start.rsplit_once(' ').map_or("", |(words, _)| words);
    let end = end.split_once(' ').map_or("", |(_, words)| words);
    format!("{start} […] {end}")
}
