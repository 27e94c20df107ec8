//! `nd_sources`

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray, TimestampMicrosecondArray, UInt64Array};
use arrow::datatypes::{DataType, Field, TimeUnit};

use super::definition::{Definition, UTC, listing};
use crate::Result;
use crate::ingest::Source;
use crate::sql::help::Help;
use crate::table::Table;

const HELP: Help = Help {
    name: "nd_sources",
    syntax: "nd_sources(uri[, options])",
    description: "One row per key, with the file as it was when it was ingested: _key, path, \
                  size, modified. Options: version, tag, as_of, storage.",
    example: "SELECT * FROM nd_sources('data.lance')",
};

pub(super) const DEFINITION: Definition = Definition {
    help: HELP,
    call: |arguments, session| listing(&HELP, arguments, session, fields(), list),
};

fn fields() -> Vec<Field> {
    let time = DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into()));
    vec![
        Field::new("_key", DataType::Utf8, false),
        Field::new("path", DataType::Utf8, true),
        Field::new("size", DataType::UInt64, true),
        Field::new("modified", time, true),
    ]
}

async fn list(table: Table) -> Result<Vec<ArrayRef>> {
    let (mut rows, mut seen) = (table.sources().await?, HashSet::new());
    rows.retain(|(key, _)| seen.insert(key.clone()));
    let sources = rows.iter().map(|it| Source::from_json(it.1.as_ref()?));
    let sources: Vec<_> = sources.collect();
    let each = || sources.iter().map(Option::as_ref);
    let times = each().map(|it| i64::try_from(it?.modified.div_euclid(1000)).ok());
    Ok(vec![
        Arc::new(StringArray::from_iter_values(rows.iter().map(|it| &it.0))),
        Arc::new(StringArray::from_iter(
            each().map(|it| Some(it?.full_path())),
        )),
        Arc::new(UInt64Array::from_iter(each().map(|it| Some(it?.size)))),
        Arc::new(TimestampMicrosecondArray::from_iter(times).with_timezone(UTC)),
    ])
}
