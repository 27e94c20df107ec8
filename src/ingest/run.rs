//! One run, from its paths to its report.

use std::num::NonZeroUsize;
use std::thread::available_parallelism;

use foldhash::HashSet;

use super::cautions::{confirmed, suspects};
use super::commit::Committer;
use super::fetch::Files;
use super::find::find;
use super::host::Hosting;
use super::keys::Keys;
use super::load::Loader;
use super::options::IngestOptions;
use super::plan::Plan;
use super::report::IngestReport;
use super::task::{PendingFile, Reading, Route, TASK_BYTES};
use super::workers::Workers;
use crate::nd::Casting;
use crate::table::{Conventions, Location, Table};
use crate::{Error, Result};

/// Creates a table from NetCDF files, or brings it up to date with them.
///
/// `paths` are files, folders and glob patterns, on a disk or in an object store. A file that is
/// as the last run found it is not opened, and any other replaces the dataset of its key. A file
/// that cannot be stored is named in the report, and the run goes on. That includes Zarr stores
/// and the few kinds of NetCDF files that only the Python package reads, through xarray.
///
/// A long run commits at intervals. If its future is dropped, the next run skips what is done.
pub async fn ingest(
    paths: impl IntoIterator<Item = impl Into<String>>,
    table: impl Into<Location>,
    options: IngestOptions,
) -> Result<IngestReport> {
    let paths = paths.into_iter().map(Into::into).collect();
    let location: Location = table.into();
    let runtime = location.session().runtime();
    runtime
        .run(ingest_with(paths, location, options, None))
        .await
}

/// [`ingest`] with the help of a host. It must run on the session's runtime.
pub async fn ingest_with(
    paths: Vec<String>,
    location: Location,
    options: IngestOptions,
    hosting: Option<Hosting>,
) -> Result<IngestReport> {
    options.check()?;
    let location = location.absolute()?;
    let keys = Keys::new(&options.key, hosting.as_ref())?;
    let (table, stored) = match Table::open(&location).await {
        Ok(table) => (Some(table.clone()), table.sources().await?),
        Err(Error::TableNotFound(_)) => (None, Vec::new()),
        Err(error) => return Err(error),
    };
    let files = Files::new(&options.source_options, &location);
    let name = location.to_string();
    let mut committer = Committer::new(location, table.clone(), &options).await?;
    let run = async {
        let listing = find(paths, &options, &files).await?;
        let keys = keys.of(&listing.files).await?;
        let (mut plan, pending) = Plan::new(listing, keys, stored, &options);
        let (workers, task_bytes) = workers(&options, files.clone(), hosting.clone());
        let prepared = |mut pending: Vec<PendingFile>| {
            for file in &mut pending {
                if hosting.as_ref().is_some_and(|it| it.reads_all) {
                    file.route = Route::Library;
                }
                if !options.chunks.is_empty() {
                    file.weight = file.weight.min(task_bytes);
                }
            }
            pending
        };
        let mut loader = Loader {
            plan: &mut plan,
            committer: &mut committer,
            workers,
            hosting: hosting.as_ref(),
            progress: (0, 0),
            conventions: Conventions::default(),
        };
        loader.load_all(prepared(pending)).await?;
        let members = loader.plan.members(&files, options.force).await;
        loader.load_all(prepared(members)).await?;
        let conventions = loader.conventions;
        let missing = match options.delete_missing {
            true => plan.missing(&files).await,
            false => Vec::new(),
        };
        let mut deleted: HashSet<_> = missing.iter().map(|(key, _)| key.clone()).collect();
        let (finished, mixed) =
            futures::join!(committer.finish(missing), suspects(conventions, table));
        finished?;
        match async { confirmed(mixed?, committer.table.as_ref()).await }.await {
            Ok(lines) => plan.note(name, lines),
            // The files are stored, and the report must say so.
            Err(error) => (plan.report.warnings).push(format!("cannot compare the units: {error}")),
        }
        if let Some(table) = committer.table.as_ref().filter(|_| !deleted.is_empty()) {
            for (key, _) in table.sources().await? {
                deleted.remove(&key);
            }
        }
        plan.report.deleted = deleted.len() as u64;
        plan.report.version = committer.table.as_ref().map(Table::version);
        Ok(plan.into_report())
    };
    let report = run.await;
    if report.is_err() {
        // The run's own error is the one to show.
        let _ = committer.writer.abort().await;
    }
    report
}

/// The workers, and the size of their tasks.
fn workers(options: &IngestOptions, files: Files, hosting: Option<Hosting>) -> (Workers, u64) {
    let cluster = hosting.as_ref().and_then(|it| it.cluster_threads);
    let local = options.workers.or(available_parallelism().ok());
    let count = cluster.unwrap_or(local.map_or(1, NonZeroUsize::get)).max(1);
    let task_bytes = hosting.as_ref().map_or(TASK_BYTES, |it| it.task_bytes);
    let reading = Reading {
        files,
        chunks: options.chunks.clone(),
        lossless: options.casting == Casting::Lossless,
        valid_range: options.valid_range,
        task_bytes,
        is_on_cluster: cluster.is_some(),
    };
    (Workers::new(reading, hosting, count), task_bytes)
}
