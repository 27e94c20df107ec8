//! `nd_tags`

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray, UInt64Array};
use arrow::datatypes::{DataType, Field};

use super::definition::{Definition, listing};
use crate::Result;
use crate::sql::help::Help;
use crate::table::Table;

const HELP: Help = Help {
    name: "nd_tags",
    syntax: "nd_tags(uri[, options])",
    description: "One row per tag, by name: tag, version. Options: version, tag, as_of (each \
                  leaves out the tags of later versions), storage.",
    example: "SELECT * FROM nd_tags('data.lance')",
};

pub(super) const DEFINITION: Definition = Definition {
    help: HELP,
    call: |arguments, session| listing(&HELP, arguments, session, fields(), list),
};

fn fields() -> Vec<Field> {
    vec![
        Field::new("tag", DataType::Utf8, false),
        Field::new("version", DataType::UInt64, false),
    ]
}

async fn list(table: Table) -> Result<Vec<ArrayRef>> {
    let mut tags = table.tags().await?;
    tags.retain(|_, version| *version <= table.version() || !table.is_checkout());
    Ok(vec![
        Arc::new(StringArray::from_iter_values(tags.keys())),
        Arc::new(UInt64Array::from_iter_values(tags.into_values())),
    ])
}
