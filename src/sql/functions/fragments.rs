//! `nd_fragments`

use std::sync::Arc;

use arrow::array::{ArrayRef, ListBuilder, StringBuilder, UInt64Array};
use arrow::datatypes::{DataType, Field};

use super::definition::{Definition, listing};
use crate::Result;
use crate::sql::help::Help;
use crate::table::{FragmentInfo, Table};

const HELP: Help = Help {
    name: "nd_fragments",
    syntax: "nd_fragments(uri[, options])",
    description: "One row per fragment, in table order: id, datasets (not deleted), deleted, \
                  bytes, variables. Options: version, tag, as_of, storage.",
    example: "SELECT count(*), sum(bytes) FROM nd_fragments('data.lance')",
};

pub(super) const DEFINITION: Definition = Definition {
    help: HELP,
    call: |arguments, session| listing(&HELP, arguments, session, fields(), list),
};

fn fields() -> Vec<Field> {
    let count = |name| Field::new(name, DataType::UInt64, false);
    vec![
        count("id"),
        count("datasets"),
        count("deleted"),
        count("bytes"),
        Field::new("variables", DataType::new_list(DataType::Utf8, true), false),
    ]
}

async fn list(table: Table) -> Result<Vec<ArrayRef>> {
    let fragments = table.fragments();
    let counts = |count: fn(&FragmentInfo) -> u64| -> ArrayRef {
        Arc::new(UInt64Array::from_iter_values(fragments.iter().map(count)))
    };
    let mut variables = ListBuilder::new(StringBuilder::new());
    for index in 0..fragments.len() {
        variables.append_value(table.fragment_variables(index).into_iter().map(Some));
    }
    Ok(vec![
        counts(|fragment| fragment.id),
        counts(|fragment| fragment.rows - fragment.deleted),
        counts(|fragment| fragment.deleted),
        counts(|fragment| fragment.bytes),
        Arc::new(variables.finish()),
    ])
}
