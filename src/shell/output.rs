//! Prints the result of a query.

use std::io::Write;
use std::sync::Arc;
use std::time::Instant;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, StringArray};
use arrow::datatypes::{Field, Schema};
use datafusion::common::DataFusionError;
use datafusion::config::FormatOptions;
use datafusion_cli::print_format::PrintFormat;
use datafusion_cli::print_options::{MaxRows, PrintOptions};
use futures::TryStreamExt;

use super::summary::{shorten_types, summarize};
use super::visible::{visible_names, visible_values};
use crate::error::{printable, printable_lines};
use crate::sql::engine::{Query, nested_as_text};
use crate::{Error, Result};

pub(super) async fn print(
    query: &Query,
    mut options: PrintOptions,
    format: &FormatOptions,
    start: Instant,
) -> Result<()> {
    match options.format {
        PrintFormat::Table | PrintFormat::Automatic => {
            options.format = PrintFormat::Table;
            if query.is_report() {
                options.maxrows = MaxRows::Unlimited;
            }
            print_table(query, &options, format, start).await
        }
        other => print_data(query, other, format).await,
    }
}

async fn print_table(
    query: &Query,
    options: &PrintOptions,
    format: &FormatOptions,
    start: Instant,
) -> Result<()> {
    // One row beyond the limit makes the table end in dots.
    let wanted = match options.maxrows {
        MaxRows::Limited(rows) => rows.saturating_add(1),
        MaxRows::Unlimited => usize::MAX,
    };
    let shorten = if query.is_description() {
        shorten_types
    } else {
        summarize
    };
    let is_plan = query.is_report() && !query.is_description();
    let escape = if is_plan { printable_lines } else { printable };
    let cells = format.try_into()?;
    let (mut shown, mut rows) = (Vec::new(), 0);
    let mut batches = query.stream().await?;
    while let Some(batch) = batches.try_next().await? {
        if rows < wanted {
            let head = batch.slice(0, batch.num_rows().min(wanted - rows));
            let head = map_columns(&head, |it| visible_values(&shorten(it)?, &cells, escape))?;
            let (schema, columns, count) = head.into_parts();
            let count = RecordBatchOptions::new().with_row_count(Some(count));
            shown.push(RecordBatch::try_new_with_options(
                visible_names(&schema),
                columns,
                &count,
            )?);
        }
        rows += batch.num_rows();
    }
    Ok(options.print_batches(visible_names(&query.schema()), &shown, start, rows, format)?)
}

/// Prints every row and nothing else, so that another program can read it.
async fn print_data(query: &Query, kind: PrintFormat, format: &FormatOptions) -> Result<()> {
    let print = |batches: &[RecordBatch], header: bool| {
        let (out, schema) = (&mut std::io::stdout().lock(), query.schema());
        kind.print_batches(out, schema, batches, MaxRows::Unlimited, header, format)
    };
    if kind == PrintFormat::Json {
        let batches = query.collect().await?;
        return match batches.iter().any(|batch| batch.num_rows() > 0) {
            true => Ok(print(&batches, true)?),
            false => Ok(writeln!(std::io::stdout(), "[]").map_err(DataFusionError::from)?),
        };
    }
    let mut header = true;
    let mut batches = query.stream().await?;
    while let Some(batch) = batches.try_next().await? {
        let batch = match kind {
            PrintFormat::NdJson => batch,
            _ => map_columns(&batch, |column| Ok(nested_as_text(column)?))?,
        };
        if batch.num_rows() > 0 {
            print(&[batch], std::mem::take(&mut header))?;
        }
    }
    // Without rows, the header is printed as a row of its own.
    if header && kind != PrintFormat::NdJson && !query.schema().fields().is_empty() {
        let schema = query.schema();
        let names = schema.fields().iter().map(|field| {
            let name = StringArray::from(vec![field.name().as_str()]);
            (field.name(), Arc::new(name) as ArrayRef)
        });
        print(&[RecordBatch::try_from_iter(names)?], false)?;
    }
    Ok(())
}

fn map_columns(
    batch: &RecordBatch,
    change: impl Fn(&ArrayRef) -> Result<ArrayRef>,
) -> Result<RecordBatch> {
    let columns: Vec<_> = batch.columns().iter().map(change).collect::<Result<_>>()?;
    let fields = batch.schema_ref().fields().iter().zip(&columns);
    let fields = fields.map(|(old, new)| Field::new(old.name(), new.data_type().clone(), true));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(
        schema, columns, &options,
    )?)
}

/// A message can quote a value or a name from a file.
pub(super) fn print_error(error: &Error) {
    eprintln!("Error: {}", printable_lines(&error.to_string()));
}

/// Whether the reader of our output has had enough, as `head` does. The CSV writer keeps only the
/// text of such an error.
pub(super) fn is_closed_pipe(error: &Error) -> bool {
    matches!(error, Error::Query(message) if message.ends_with("Broken pipe (os error 32)"))
}
