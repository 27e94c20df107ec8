//! `nd_ingest`

use std::sync::Arc;
use std::time::Duration;

use arrow::array::{ArrayRef, ListArray, StringArray, StructArray, UInt64Array};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, Fields, Schema};
use datafusion::catalog::{Session, TableProvider};

use super::arguments::Arguments;
use super::definition::{Definition, counts_row, counts_schema};
use super::options::Options;
use super::table_request::{locate, with_storage};
use super::write::{column_options, options_by_column};
use crate::ingest::{IngestOptions, IngestReport, Key, ingest};
use crate::sql::help::Help;
use crate::sql::physical_plan::Deferred;
use crate::sql::providers::DeferredTable;
use crate::{Error, Result};

const HELP: Help = Help {
    name: "nd_ingest",
    syntax: "nd_ingest(uri, paths[, options])",
    description: "Creates the table from NetCDF files, or brings it up to date with them. paths is \
                  a file, folder, glob pattern or URI, or a list of these. Returns added, \
                  replaced, unchanged, deleted, skipped, failed, notes, version. Options: \
                  key_pattern, key_attribute, include, exclude, on_duplicate ('fail', 'first' or \
                  'newest'), group, chunks, casting, valid_range, force, delete_missing, workers, commit_every, \
                  commit_seconds, column_defaults, column_options, source_options, storage.",
    example: "SELECT * FROM nd_ingest('data.lance', 'files/**/*.nc', {'delete_missing': true})",
};

pub(super) const DEFINITION: Definition = Definition { help: HELP, call };

const COUNTS: [&str; 5] = ["added", "replaced", "unchanged", "deleted", "skipped"];

fn call(mut arguments: Arguments, session: &dyn Session) -> Result<Arc<dyn TableProvider>> {
    let uri = arguments.text("uri")?;
    let paths = arguments.texts("paths")?;
    let mut options = arguments.options()?;
    let location = locate(uri, &mut options, session)?;
    let mut settings = settings(&mut options)?;
    options.finish()?;
    if !settings.source_options.is_empty() || !location.uri().contains("://") {
        let files = with_storage(String::new(), settings.source_options, session);
        settings.source_options = files.storage_options().clone();
    }

    let mut fields = counts_schema(&COUNTS).fields().to_vec();
    for (name, text) in [("failed", "reason"), ("notes", "note")] {
        fields.push(Field::new_list(name, item(text), false).into());
    }
    fields.push(Field::new("version", DataType::UInt64, true).into());
    Ok(Arc::new(DeferredTable(Deferred::change(
        HELP.name,
        &location.clone(),
        Arc::new(Schema::new(fields)),
        Arc::new(move |_| {
            let run = ingest(paths.clone(), location.clone(), settings.clone());
            Box::pin(async move { columns(&run.await?) })
        }),
    ))))
}

fn settings(options: &mut Options) -> Result<IngestOptions> {
    let invalid = |message: &str| Error::InvalidOption(format!("nd_ingest: {message}"));
    let usual = IngestOptions::default();
    let key = match (options.text("key_pattern")?, options.text("key_attribute")?) {
        (Some(_), Some(_)) => return Err(invalid("give key_pattern or key_attribute, not both")),
        (Some(pattern), None) => Key::Pattern(pattern),
        (None, name) => name.map_or(Key::Path, Key::Attribute),
    };
    let workers = options.count::<usize>("workers")?.map(TryInto::try_into);
    let seconds = options
        .number("commit_seconds")?
        .map(Duration::try_from_secs_f64);
    Ok(IngestOptions {
        key,
        include: options.patterns("include")?,
        exclude: options.patterns("exclude")?,
        on_duplicate: options.choice("on_duplicate")?.unwrap_or_default(),
        group: options.text("group")?,
        chunks: options.named_counts("chunks")?,
        casting: options.choice("casting")?.unwrap_or(usual.casting),
        valid_range: options.flag("valid_range")?.unwrap_or_default(),
        force: options.flag("force")?.unwrap_or_default(),
        delete_missing: options.flag("delete_missing")?.unwrap_or_default(),
        workers: (workers.transpose()).map_err(|_| invalid("workers must be at least 1"))?,
        commit_every: options.count("commit_every")?.unwrap_or(usual.commit_every),
        commit_interval: (seconds.unwrap_or(Ok(usual.commit_interval)))
            .map_err(|_| invalid("commit_seconds must be a finite number, 0 or more"))?,
        column_defaults: column_options(options.settings("column_defaults")?)?,
        column_options: options_by_column(options)?,
        source_options: options.settings("source_options")?,
    })
}

fn item_fields(text: &str) -> Fields {
    let field = |name| Field::new(name, DataType::Utf8, true);
    Fields::from(vec![field("path"), field(text)])
}

fn item(text: &str) -> Field {
    Field::new_list_field(DataType::Struct(item_fields(text)), true)
}

/// One list of paths, each with a `text`.
fn list(text: &str, entries: Vec<(Option<&String>, String)>) -> Result<ArrayRef> {
    let paths = StringArray::from_iter(entries.iter().map(|(path, _)| *path));
    let texts = StringArray::from_iter_values(entries.iter().map(|(_, text)| text));
    let items = StructArray::try_new(
        item_fields(text),
        vec![Arc::new(paths), Arc::new(texts)],
        None,
    )?;
    let offsets = OffsetBuffer::from_lengths([entries.len()]);
    Ok(Arc::new(ListArray::try_new(
        item(text).into(),
        offsets,
        Arc::new(items),
        None,
    )?))
}

fn columns(report: &IngestReport) -> Result<Vec<ArrayRef>> {
    let failed = report
        .failed
        .iter()
        .map(|(path, reason)| (Some(path), reason.clone()));
    let left_out = (report.left_out.iter())
        .map(|(path, names)| (Some(path), format!("left out: {}", names.join(", "))));
    let warnings = report
        .warnings
        .iter()
        .map(|warning| (None, warning.clone()));
    let notes = (report.notes.iter())
        .flat_map(|(path, lines)| lines.iter().map(move |line| (Some(path), line.clone())));
    let mut columns = counts_row(&[
        report.added,
        report.replaced,
        report.unchanged,
        report.deleted,
        report.skipped,
    ]);
    columns.push(list("reason", failed.collect())?);
    columns.push(list(
        "note",
        warnings.chain(left_out).chain(notes).collect(),
    )?);
    columns.push(Arc::new(UInt64Array::from(vec![report.version])));
    Ok(columns)
}
