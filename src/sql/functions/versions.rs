//! `nd_versions`

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray, TimestampMicrosecondArray, UInt64Array};
use arrow::datatypes::{DataType, Field, TimeUnit};

use super::definition::{Definition, UTC, listing};
use crate::Result;
use crate::sql::help::Help;
use crate::table::Table;

const HELP: Help = Help {
    name: "nd_versions",
    syntax: "nd_versions(uri[, options])",
    description: "One row per version, oldest first: version, timestamp, operation, datasets. \
                  Options: version, tag, as_of (each ends the list there), storage.",
    example: "SELECT * FROM nd_versions('data.lance')",
};

pub(super) const DEFINITION: Definition = Definition {
    help: HELP,
    call: |arguments, session| listing(&HELP, arguments, session, fields(), list),
};

fn fields() -> Vec<Field> {
    let time = DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into()));
    vec![
        Field::new("version", DataType::UInt64, false),
        Field::new("timestamp", time, false),
        Field::new("operation", DataType::Utf8, false),
        Field::new("datasets", DataType::UInt64, false),
    ]
}

async fn list(table: Table) -> Result<Vec<ArrayRef>> {
    let mut versions = table.versions().await?;
    versions.retain(|info| info.version <= table.version());
    let each = || versions.iter();
    let times = each().map(|info| info.timestamp.timestamp_micros());
    Ok(vec![
        Arc::new(UInt64Array::from_iter_values(each().map(|v| v.version))),
        Arc::new(TimestampMicrosecondArray::from_iter_values(times).with_timezone(UTC)),
        Arc::new(StringArray::from_iter_values(each().map(|v| &v.operation))),
        Arc::new(UInt64Array::from_iter_values(each().map(|v| v.datasets))),
    ])
}
