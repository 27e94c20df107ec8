//! Writes the rows of queries to a table, for `nd_write` and `INSERT`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, RecordBatch, StructArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema};
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;

use super::keys::Keys;
use super::origin::{self, KeyColumn, Origin};
use super::warnings::warn;
use crate::nd::{self, GLOBAL_ATTRS};
use crate::sql::corrections::{local_plan, without_lossy_casts};
use crate::sql::providers::HandsValuesOn;
use crate::sql::stored_types::{stored_fields, stored_type};
use crate::table::names::{RESTORE, SOURCE};
use crate::table::{Location, Mode, Table, WriteOptions, Writer};
use crate::{Error, Result};

/// Fails unless the columns of a query can be written.
pub(crate) fn check_columns(schema: &Schema) -> Result<()> {
    stored_columns(schema).map(drop)
}

/// Writes the rows of `sources`, in order, as one version. Returns their number and the table.
/// If it `replaces`, each takes the place of the dataset with its key.
pub(crate) async fn write_rows(
    location: Location,
    options: WriteOptions,
    replaces: bool,
    sources: Vec<LogicalPlan>,
    mut state: SessionState,
) -> Result<(u64, Table)> {
    // With one partition rows arrive in the order of their source, which the table keeps.
    state.config_mut().options_mut().execution.target_partitions = 1;
    state.config_mut().set_extension(Arc::new(HandsValuesOn));
    let options = WriteOptions {
        single_version: true,
        ..options
    };
    let sources = sources.iter().map(|plan| without_lossy_casts(plan, &state));
    let sources = sources.collect::<Result<Vec<_>, _>>()?.concat();
    let overwritten = match options.mode {
        Mode::Overwrite => Table::open(&location).await.ok().filter(Table::has_keys),
        _ => None,
    };
    let (mut written, mut keys) = (0, Keys::default());
    if replaces && options.mode != Mode::Append {
        return Err(Error::InvalidOption(
            "replace_keys needs the mode 'append'".into(),
        ));
    } else if replaces {
        keys.keep_sources_of(&Table::open(&location).await?).await?;
    }
    let mut writer = Writer::new(location, options).await?;
    for source in &sources {
        match copy(source, &state, overwritten.as_ref(), &mut writer, &mut keys).await {
            Ok(rows) => written += rows,
            Err(error) => {
                // The first error is the one to report.
                let _ = writer.abort().await;
                return Err(error);
            }
        }
    }
    if replaces {
        match keys.all_given() {
            Ok(given) => writer.remove_keys(given),
            Err(error) => return writer.abort().await.and(Err(error)),
        }
    }
    let (table, stripped) = writer.finish_with_unique_keys(keys.unfit).await?;
    let keyless = keys.keyless + stripped;
    if keyless > 0 && (overwritten.is_some() || table.has_keys() || keys.any_offered) {
        let message = format!(
            "{keyless} of the {written} datasets were written to '{}' without a key, so the next \
             ingest may add them again. A dataset keeps a selected _key unless the table would \
             then have it twice; a chunk keeps it only if its variables and {GLOBAL_ATTRS} are \
             selected unchanged",
            table.location()
        );
        warn(&state, message);
    }
    Ok((written, table))
}

async fn copy(
    source: &LogicalPlan,
    state: &SessionState,
    overwritten: Option<&Table>,
    writer: &mut Writer,
    keys: &mut Keys,
) -> Result<u64> {
    let selected = source.schema().as_arrow();
    let (indices, _): (Vec<_>, Vec<_>) = stored_columns(selected)?.into_iter().unzip();
    let (plan, key) = match selected.fields().iter().position(|field| is_key(field)) {
        Some(key) => {
            let (plan, key) = origin::trace(source, key, &indices)?;
            if matches!(key.origin, Origin::Literal | Origin::Unknown) {
                for table in origin::tables_read(source)? {
                    keys.note_chunks_of(&table).await?;
                }
                // A table in memory may hold its rows. It can be overwritten even if it is damaged.
                if let Some(table) = overwritten.filter(|_| key.origin == Origin::Unknown) {
                    match keys.note_chunks_of(table).await {
                        Err(Error::Damaged(_)) => {}
                        other => other?,
                    }
                }
            }
            (local_plan(state, &plan).await?, Some(key))
        }
        None => (local_plan(state, source).await?, None),
    };
    // What the tracing adds comes last, or else after a join's left side.
    let own: Vec<_> = (plan.schema().fields().iter().enumerate())
        .filter(|(_, field)| key.is_none() || ![SOURCE, RESTORE].contains(&field.name().as_str()))
        .map(|(index, _)| index)
        .collect();
    let stored = stored_columns(&plan.schema().project(&own)?)?;
    let mut batches = execute_stream(plan, state.task_ctx())?;
    let mut rows = 0;
    while let Some(batch) = batches.try_next().await? {
        let columns = stored.iter().map(|(index, field)| {
            let column = conform(batch.column(own[*index]), field.data_type());
            Ok((field.clone(), column.map_err(|e| e.about(field.name()))?))
        });
        let mut columns = columns.collect::<Result<Vec<_>>>()?;
        match &key {
            Some(key) => {
                let index = own[key.index];
                let hidden = keys.annotate(
                    &batch,
                    &columns,
                    KeyColumn {
                        index,
                        ..key.clone()
                    },
                )?;
                columns.extend(hidden)
            }
            None => keys.keyless += batch.num_rows() as u64,
        }
        rows += batch.num_rows() as u64;
        let (fields, columns): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        let batch = RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)?;
        writer.write_annotated(vec![batch]).await?;
    }
    Ok(rows)
}

/// The name has more underscores in a table with a variable called `_key`.
fn is_key(field: &Field) -> bool {
    stored_type(field.data_type()).is_string() && field.name().trim_end_matches('_') == "_key"
}

/// The position and the stored field of each column that is written.
///
/// Columns are known by their shape, since expressions such as `CASE` lose field metadata.
fn stored_columns(schema: &Schema) -> Result<Vec<(usize, Field)>> {
    let mut columns: Vec<(usize, Field)> = Vec::new();
    for (index, field) in schema.fields().iter().enumerate() {
        let (name, data_type) = (field.name(), field.data_type());
        let stored = match (data_type, nd::value_type(data_type)) {
            (DataType::Null, _) => continue,
            (DataType::Struct(attrs), _) if name == GLOBAL_ATTRS => {
                nd::global_attrs_field(stored_fields(attrs))
            }
            (_, Some(values)) => {
                let attrs = stored_fields(&nd::attr_fields(data_type));
                nd::variable_field(name, stored_type(values), attrs)
            }
            _ if is_key(field) => continue,
            _ => {
                return Err(Error::InvalidArgument(format!(
                    "column '{name}' is {data_type}, not an nd value; build one with nd_array, \
                     or put attributes in a struct named {GLOBAL_ATTRS}"
                )));
            }
        };
        if columns.iter().any(|(_, other)| other.name() == name) {
            return Err(Error::InvalidArgument(format!(
                "the query has two columns named '{name}'"
            )));
        }
        columns.push((index, stored));
    }
    if columns.is_empty() {
        return Err(Error::InvalidArgument(
            "the query has no nd column to write".into(),
        ));
    }
    Ok(columns)
}

/// Gives `array` the type `to`, which differs from its own in encoding and nullability only.
fn conform(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    if array.data_type() == to {
        return Ok(Arc::clone(array));
    }
    match (to, array.as_struct_opt(), array.as_list_opt::<i32>()) {
        (DataType::Struct(fields), Some(parent), _) => {
            let child = |field: &Arc<Field>| match parent.column_by_name(field.name()) {
                Some(child) => conform(child, field.data_type()),
                None => Err(Error::Format(format!("'{}' is missing", field.name()))),
            };
            let children = fields.iter().map(child).collect::<Result<_>>()?;
            let nulls = parent.nulls().cloned();
            let (fields, rows) = (fields.clone(), parent.len());
            Ok(Arc::new(StructArray::try_new_with_length(
                fields, children, nulls, rows,
            )?))
        }
        (DataType::List(item), _, Some(list)) => {
            let (_, offsets, items, nulls) = list.clone().into_parts();
            let items = cast(&items, item.data_type())?;
            let item = Arc::clone(item);
            Ok(Arc::new(ListArray::try_new(item, offsets, items, nulls)?))
        }
        _ => Ok(cast(array, to)?),
    }
}
