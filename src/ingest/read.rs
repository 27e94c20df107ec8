//! The work of a worker: from files to batches of rows.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use super::host::{Library, Opened};
use super::keys::checked;
use super::names::is_netcdf_name;
use super::source::is_uri;
use super::task::{Outcome, Part, Parts, PendingFile, ReadFile, Reading, Route, Task};
use super::unpack::{Content, Unpacked};
use crate::nd::convert::{Row, is_space};
use crate::nd::{Note, Notes};
use crate::netcdf::{self, Bytes, ReadOptions, Refusal, check_for_library, check_row_size};
use crate::table::write::{batches_of, with_origins};
use crate::{Error, Result};

/// Who reads the files that the native reader declines.
#[derive(Clone, Copy)]
pub(super) enum Fallback<'a> {
    Nobody,
    Host,
    Here(&'a dyn Library),
}

/// Reads the files of a task on this thread. The inner error fails them all.
pub fn read_on_worker(task: Task, library: &dyn Library) -> Result<Result<Parts, String>> {
    let mut fetched = Vec::new();
    if task.files.iter().any(|file| is_uri(&file.source.path)) {
        let (files, sources) = (task.reading.files.clone(), task.sources());
        let runtime = files.session.runtime();
        fetched = runtime.block_on(async move { Ok(files.prefetch(sources).await) })?;
    }
    Ok(read(task, fetched, Fallback::Here(library)))
}

/// `fetched` has the bytes of those files that were downloaded beforehand.
pub(super) fn read(
    task: Task,
    fetched: Vec<Option<Result<Bytes>>>,
    fallback: Fallback<'_>,
) -> Result<Parts, String> {
    let mut reader = Reader {
        reading: &task.reading,
        fallback,
        parts: Vec::new(),
        outcome: Outcome::default(),
        rows: Vec::new(),
        origins: Vec::new(),
        taken: 0,
    };
    let (mut files, mut fetched) = (task.files.into_iter(), fetched.into_iter());
    while let Some(mut file) = files.next() {
        let reason = match reader.attempt(&file, fetched.next().flatten()) {
            Ok(Attempt::Read) => continue,
            Ok(Attempt::TooHeavy(weight)) => {
                // The files that follow are likely to unpack as this one does.
                let factor = weight.div_ceil(file.weight.max(1));
                let mut later: Vec<_> = [file].into_iter().chain(files).collect();
                (later.iter_mut())
                    .for_each(|it| it.weight = it.weight.max(1).saturating_mul(factor));
                reader.push(Part::Postponed(later))?;
                break;
            }
            Err(refusal) => match (library_route(&refusal, &file), fallback) {
                (Some(route), Fallback::Host) => {
                    file.route = route;
                    if let Refusal::Suspect(cause) = refusal {
                        file.doubt = Some(cause.into());
                    }
                    reader.push(Part::Declined(vec![file]))?;
                    continue;
                }
                _ => reason(refusal),
            },
        };
        reader.outcome.failed.push(file.failed(reason));
    }
    reader.end_outcome()?;
    Ok(Parts(reader.parts))
}

/// How a library may read a file that the native reader has refused.
fn library_route(refusal: &Refusal, file: &PendingFile) -> Option<Route> {
    match refusal {
        Refusal::Declined(_) if Path::new(&file.source.path).is_dir() => Some(Route::Library),
        // The NetCDF library crashes on some sound files too.
        Refusal::Declined(_) | Refusal::Suspect(_) => Some(Route::Isolated),
        // xarray may have a backend for it, as for GRIB.
        Refusal::OtherFormat if !is_netcdf_name(&file.path) => Some(Route::Library),
        Refusal::OtherFormat | Refusal::Failed(_) => None,
    }
}

fn reason(refusal: Refusal) -> String {
    const WAY_OUT: &str = "`lance-nd ingest` and Python's `ingest` hand such a file to xarray";
    match refusal {
        Refusal::Failed(reason) => reason,
        Refusal::Declined(what) => format!("{what}: the native reader declines this; {WAY_OUT}"),
        Refusal::Suspect(cause) => {
            format!("{cause}: the file is damaged, or beyond the native reader; {WAY_OUT}")
        }
        Refusal::OtherFormat => {
            "it is no NetCDF file: it begins neither with CDF nor as HDF5".into()
        }
    }
}

enum Attempt {
    Read,
    /// It has this many bytes of values, which are too many for the task.
    TooHeavy(u64),
}

struct Reader<'a> {
    reading: &'a Reading,
    fallback: Fallback<'a>,
    parts: Vec<Part>,
    /// The files since the last part, their rows, and the key and source of each row.
    outcome: Outcome,
    rows: Vec<Row>,
    origins: Vec<(String, String)>,
    /// The bytes of values that the task has read.
    taken: u64,
}

impl<'a> Reader<'a> {
    fn library(&self) -> Option<&'a dyn Library> {
        match self.fallback {
            Fallback::Here(library) => Some(library),
            _ => None,
        }
    }

    fn push(&mut self, part: Part) -> Result<(), String> {
        self.end_outcome()?;
        match (self.parts.last_mut(), part) {
            (Some(Part::Declined(earlier)), Part::Declined(more)) => earlier.extend(more),
            (_, part) => self.parts.push(part),
        }
        Ok(())
    }

    fn end_outcome(&mut self) -> Result<(), String> {
        let mut outcome = std::mem::take(&mut self.outcome);
        if !(outcome.read.is_empty() && outcome.failed.is_empty() && outcome.archives.is_empty()) {
            let batches = batches_of(&std::mem::take(&mut self.rows));
            let batches = batches.and_then(|batches| with_origins(batches, &self.origins));
            outcome.batches = batches.map_err(|error| error.to_string())?;
            let counted = (outcome.batches.iter()).try_for_each(|it| outcome.conventions.add(it));
            counted.map_err(|error| error.to_string())?;
            self.origins.clear();
            self.parts.push(Part::Read(outcome));
        }
        Ok(())
    }

    fn attempt(
        &mut self,
        file: &PendingFile,
        fetched: Option<Result<Bytes>>,
    ) -> Result<Attempt, Refusal> {
        let (source, is_fetched) = (&file.source, fetched.is_some());
        let (files, is_whole) = (&self.reading.files, self.reading.chunks.is_empty());
        let mut content = match (&file.copy, &source.member) {
            (Some(copy), _) => Some(Content::of_copy(copy)?),
            (_, Some(member)) => {
                let archive = || files.open(source, false);
                Some(Content::of_member(
                    &files.archives,
                    &source.path,
                    member,
                    archive,
                )?)
            }
            _ if !is_uri(&source.path) && Path::new(&source.path).is_dir() => None,
            _ => {
                let bytes = fetched.unwrap_or_else(|| files.open(source, is_whole))?;
                Some(match Unpacked::of(&file.path, bytes.clone())? {
                    Unpacked::File(content) => content,
                    Unpacked::Archive(members) if file.is_guess || !members.files.is_empty() => {
                        self.outcome.archives.push((file.clone(), members));
                        return Ok(Attempt::Read);
                    }
                    // Open options may name a backend for it.
                    Unpacked::Archive(_) if file.route == Route::Library => Content::plain(bytes),
                    Unpacked::Archive(_) => {
                        return Err(Refusal::Failed(
                            "it is a zip archive without a NetCDF file".into(),
                        ));
                    }
                })
            }
        };
        let attempt = self.decode(file, content.as_mut(), is_fetched)?;
        if let (Attempt::Read, Some(done)) = (&attempt, self.outcome.read.last_mut())
            && !done.rest.is_empty()
            && !self.reading.is_on_cluster
        {
            // The driver removes it after the last span.
            let kept = content.and_then(|content| content.copy?.keep().ok());
            (done.rest.iter_mut()).for_each(|span| span.copy.clone_from(&kept));
        }
        Ok(attempt)
    }

    /// A folder has no `content`.
    fn decode(
        &mut self,
        file: &PendingFile,
        content: Option<&mut Content>,
        is_fetched: bool,
    ) -> Result<Attempt, Refusal> {
        let source = &file.source;
        if file.route == Route::Native {
            let native = catch_unwind(AssertUnwindSafe(|| {
                let content = content
                    .as_ref()
                    .ok_or(Refusal::Declined("a Zarr store".into()))?;
                let options = ReadOptions {
                    group: source.group.as_deref(),
                    chunks: &self.reading.chunks,
                    lossless: self.reading.lossless,
                    valid_range: self.reading.valid_range,
                };
                self.take(
                    file,
                    &mut netcdf::File::open(content.bytes.clone(), options)?,
                    is_fetched,
                )
            }));
            let panicked =
                |panic: Box<_>| Err(Refusal::Suspect(Error::from_panic(&*panic).to_string()));
            match native.unwrap_or_else(panicked) {
                Err(refusal)
                    if library_route(&refusal, file).is_some() && self.library().is_some() => {}
                attempt => return attempt,
            }
        }
        let library = self.library().ok_or(Refusal::OtherFormat)?;
        let mut path = file.copy.as_deref();
        if let Some(content) = content {
            check_for_library(content.bytes.clone())?;
            if path.is_none() && (content.is_unpacked || is_uri(&source.path)) {
                content.make_copy(&file.path)?;
                path = content.copy.as_deref();
            }
        }
        let mut opened =
            library.open(path.unwrap_or(Path::new(&source.path)), &source.full_path())?;
        self.take(file, &mut *opened, is_fetched)
    }

    /// Reads the chunks of `file` that are this task's.
    fn take(
        &mut self,
        file: &PendingFile,
        opened: &mut dyn Opened,
        is_fetched: bool,
    ) -> Result<Attempt, Refusal> {
        let (chunks, row_bytes) = opened.size()?;
        check_row_size(row_bytes)?;
        let limit = self.reading.task_bytes;
        let step = (limit / row_bytes.max(1)).max(1);
        let span = file.span.clone().unwrap_or(0..step.min(chunks));
        let weight = row_bytes.saturating_mul(span.end - span.start);
        let is_split = file.span.is_none() && span.end < chunks;
        // The driver limits the weight of the tasks that run at once, so it must know a large one.
        let is_surprise = file.route == Route::Native && weight > 4 * limit.max(file.weight);
        let is_over = self.taken > 0 && (is_split || self.taken.saturating_add(weight) > 2 * limit);
        if is_over || (is_surprise && file.span.is_none()) {
            return Ok(Attempt::TooHeavy(weight));
        }

        let key = match (&file.key, &file.source.key_attribute) {
            (Some(key), _) => key.clone(),
            (None, name) => key_in(opened, name.as_deref().unwrap_or_default())?,
        };
        let mut chunk_dims = Vec::new();
        for (name, _) in &self.reading.chunks {
            chunk_dims.extend(opened.has_dimension(name)?.then(|| name.clone()));
        }
        let left_out = opened.left_out()?;
        let mut rows: Vec<_> = span
            .clone()
            .map(|number| opened.row(number))
            .collect::<Result<_, _>>()?;
        let mut notes = Notes::default();
        (rows.iter_mut()).for_each(|row| notes.extend(std::mem::take(&mut row.notes)));
        (opened.warnings()?.into_iter()).for_each(|warning| notes.add(Note::Warning, warning));
        // An object that came whole is of one moment. If that is a later one, the next run sees it.
        let is_whole = is_fetched && span == (0..chunks);
        if !is_whole && self.reading.files.has_changed(&file.source)? {
            return Err(Refusal::Failed("the file changed during the run".into()));
        }
        let starts = (span.end..chunks).step_by(step as usize);
        let rest = starts.map(|start| PendingFile {
            key: Some(key.clone()),
            weight,
            span: Some(start..chunks.min(start + step)),
            ..file.clone()
        });
        let rest = if is_split { rest.collect() } else { Vec::new() };
        let origin = (key.clone(), file.source.to_json());
        self.origins.extend(std::iter::repeat_n(origin, rows.len()));
        self.rows.extend(rows);
        // The remaining spans must follow these rows, so no other file may.
        self.taken = if is_split {
            u64::MAX
        } else {
            self.taken + weight.max(1)
        };
        self.outcome.read.push(ReadFile {
            file: file.clone(),
            key,
            left_out,
            notes,
            chunk_dims,
            rest,
        });
        Ok(Attempt::Read)
    }
}

fn key_in(opened: &dyn Opened, name: &str) -> Result<String, Refusal> {
    let key = opened.attribute(name)?.ok_or_else(|| {
        Refusal::Failed(format!("no global attribute '{name}' to take the key from"))
    })?;
    checked(key.trim_matches(is_space).into()).map_err(Refusal::Failed)
}
