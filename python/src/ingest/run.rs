//! One run, with Python as its host.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use lance_nd::ingest::{IngestOptions, Key};
use lance_nd::internal::ingest::{Hosting, ingest_with};
use pyo3::prelude::*;

use super::host::PyHost;
use crate::errors::OrRaise;
use crate::wait::wait_and_serve;
use crate::writer::Settings;

/// The attributes of a Python `Request`.
#[derive(FromPyObject)]
pub(super) struct Request {
    paths: Vec<String>,
    key_of: Option<Py<PyAny>>,
    key_attribute: Option<String>,
    include: Vec<String>,
    exclude: Vec<String>,
    on_duplicate: String,
    group: Option<String>,
    chunks: Vec<(String, u64)>,
    valid_range: bool,
    force: bool,
    delete_missing: bool,
    workers: Option<NonZeroUsize>,
    commit_every: usize,
    commit_seconds: f64,
    source_options: HashMap<String, String>,
    needs_xarray: bool,
    cluster_threads: Option<usize>,
    task_bytes: u64,
}

/// The fields of a Python `IngestReport`, and the run's warnings.
#[derive(IntoPyObject)]
pub(super) struct Report {
    added: u64,
    replaced: u64,
    unchanged: u64,
    deleted: u64,
    failed: BTreeMap<String, String>,
    left_out: BTreeMap<String, Vec<String>>,
    skipped: u64,
    notes: BTreeMap<String, Vec<String>>,
    warnings: Vec<String>,
}

#[pyfunction]
pub(super) fn run_ingest(
    py: Python<'_>,
    request: Request,
    settings: Settings,
    host: Py<PyAny>,
) -> PyResult<Report> {
    let (location, write) = settings.into_parts()?;
    let mut options = IngestOptions::default();
    options.key = request.key_attribute.map_or(Key::Path, Key::Attribute);
    (options.include, options.exclude) = (request.include, request.exclude);
    options.on_duplicate = request.on_duplicate.parse().or_raise()?;
    (options.group, options.chunks) = (request.group, request.chunks);
    (options.force, options.delete_missing) = (request.force, request.delete_missing);
    (options.workers, options.commit_every) = (request.workers, request.commit_every);
    let interval = Duration::try_from_secs_f64(request.commit_seconds.max(0.0));
    options.commit_interval = interval.unwrap_or(Duration::MAX);
    options.source_options = request.source_options;
    (options.casting, options.valid_range) = (write.casting, request.valid_range);
    options.column_defaults = write.column_defaults;
    options.column_options = write.column_options;
    let report = wait_and_serve(py, |caller| {
        let hosting = Hosting {
            gives_keys: request.key_of.is_some(),
            reads_all: request.needs_xarray,
            cluster_threads: request.cluster_threads,
            task_bytes: request.task_bytes,
            host: Arc::new(PyHost {
                caller,
                object: Arc::new(host),
                key_of: Arc::new(request.key_of.unwrap_or_else(|| py.None())),
            }),
        };
        ingest_with(request.paths, location, options, Some(hosting))
    })?;
    Ok(Report {
        added: report.added,
        replaced: report.replaced,
        unchanged: report.unchanged,
        deleted: report.deleted,
        failed: report.failed,
        left_out: report.left_out,
        skipped: report.skipped,
        notes: report.notes,
        warnings: report.warnings,
    })
}
