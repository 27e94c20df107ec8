//! `nd_widen`

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::catalog::{Session, TableProvider};

use super::arguments::Arguments;
use super::definition::{Definition, change};
use super::table_request::locate;
use crate::sql::help::Help;
use crate::table::Table;
use crate::{Error, Result};

const HELP: Help = Help {
    name: "nd_widen",
    syntax: "nd_widen(uri, variable, type[, options])",
    description: "Rewrites one variable in a type that holds all of its values. The type has its \
                  Arrow, NumPy or SQL name. Returns version. Options: storage.",
    example: "SELECT * FROM nd_widen('data.lance', 'TEMP', 'float64')",
};

pub(super) const DEFINITION: Definition = Definition { help: HELP, call };

fn call(mut arguments: Arguments, session: &dyn Session) -> Result<Arc<dyn TableProvider>> {
    let uri = arguments.text("uri")?;
    let variable = arguments.text("variable")?;
    let to = data_type(&arguments.text("type")?)?;
    let mut options = arguments.options()?;
    let location = locate(uri, &mut options, session)?;
    options.finish()?;
    let widen = move |mut table: Table| {
        let (variable, to) = (variable.clone(), to.clone());
        async move {
            table.widen(&variable, &to).await?;
            Ok([table.version()])
        }
    };
    Ok(change(&HELP, location, ["version"], widen))
}

fn data_type(name: &str) -> Result<DataType> {
    Ok(match name.to_ascii_lowercase().as_str() {
        "int8" | "tinyint" => DataType::Int8,
        "int16" | "smallint" => DataType::Int16,
        "int32" | "int" | "integer" => DataType::Int32,
        "int64" | "bigint" => DataType::Int64,
        "uint8" => DataType::UInt8,
        "uint16" => DataType::UInt16,
        "uint32" => DataType::UInt32,
        "uint64" => DataType::UInt64,
        "float16" | "halffloat" => DataType::Float16,
        "float32" | "float" | "real" => DataType::Float32,
        "float64" | "double" | "double precision" => DataType::Float64,
        "string" => DataType::Utf8,
        "large_string" => DataType::LargeUtf8,
        // Arrow's parser recurses on nested types, which no variable has.
        _ => (name.len() < 100)
            .then(|| name.parse().ok())
            .flatten()
            .ok_or_else(|| {
                Error::InvalidArgument(format!(
                    "nd_widen: unknown type '{name}'; give a name such as 'float64' or 'int32'"
                ))
            })?,
    })
}
