//! Some files to read, and what comes of them. Both can travel to another process.

use std::io::Cursor;
use std::ops::Range;
use std::path::PathBuf;

use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamReader;
use serde::{Deserialize, Serialize};

use super::fetch::Files;
use super::source::Source;
use super::unpack::Members;
use crate::nd::Notes;
use crate::nd::batch::write_stream;
use crate::table::{Conventions, Staged, Writer};
use crate::{Error, Result};

/// About the most bytes of values that a task takes on, unless one row has more.
pub const TASK_BYTES: u64 = 32 << 20;

/// Who reads a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Route {
    Native,
    /// The host's library.
    Library,
    /// The same, in a process that may crash.
    Isolated,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct PendingFile {
    pub path: String,
    pub source: Source,
    /// `None` if it is in an attribute.
    pub key: Option<String>,
    pub route: Route,
    /// The bytes of values that reading it is expected to give.
    pub weight: u64,
    /// The chunks to read, if an earlier task has read the first ones.
    pub span: Option<Range<u64>>,
    /// Where that task has put its bytes, having downloaded or unpacked them.
    pub copy: Option<PathBuf>,
    /// What the native reader has found wrong with it. Such a file has a task to itself.
    pub doubt: Option<Box<str>>,
    /// As in [`Found`](super::find::Found).
    pub is_guess: bool,
    /// Whether a cluster's worker is to send its rows, for the driver to fit them into the table.
    pub is_unstaged: bool,
}

impl PendingFile {
    /// Its entry in the report.
    pub fn failed(self, reason: String) -> (String, String) {
        let damaged = |doubt| format!("the NetCDF file seems damaged ({doubt}): {reason}");
        (self.path, self.doubt.map(damaged).unwrap_or(reason))
    }
}

/// How all the files of a run are read.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Reading {
    pub files: Files,
    pub chunks: Vec<(String, u64)>,
    pub lossless: bool,
    pub valid_range: bool,
    pub task_bytes: u64,
    /// Whether the workers are on other machines, and stage their rows.
    pub is_on_cluster: bool,
}

/// Some files, in order.
#[derive(Serialize, Deserialize)]
pub struct Task {
    pub(super) reading: Reading,
    pub(super) files: Vec<PendingFile>,
}

/// A file whose rows, or whose first rows, have been read.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct ReadFile {
    pub file: PendingFile,
    pub key: String,
    pub left_out: Vec<String>,
    pub notes: Notes,
    /// The dimensions of `chunks` that it has.
    pub chunk_dims: Vec<String>,
    /// The spans of it that remain.
    pub rest: Vec<PendingFile>,
}

/// What came of some consecutive files.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Outcome {
    pub read: Vec<ReadFile>,
    /// Paths and reasons.
    pub failed: Vec<(String, String)>,
    /// The files that have turned out to be zip archives.
    pub archives: Vec<(PendingFile, Members)>,
    /// Those of the rows.
    pub conventions: Conventions,
    /// The rows, with their keys and sources.
    #[serde(skip)]
    pub batches: Vec<RecordBatch>,
    /// Fragments that hold the rows instead.
    pub staged: Option<Staged>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Part {
    Read(Outcome),
    /// Files for the host's library.
    Declined(Vec<PendingFile>),
    /// Files that have more values than the task was meant for.
    Postponed(Vec<PendingFile>),
}

/// What came of all the files of a task, in order.
#[derive(Debug, Default)]
pub struct Parts(pub(super) Vec<Part>);

fn other_release(error: impl std::fmt::Display) -> Error {
    Error::InvalidArgument(format!(
        "cannot exchange files and rows with a worker ({error}); install the same release of \
         lance-nd on all workers"
    ))
}

impl Task {
    /// The bytes hold the storage options of the files.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        serde_json::to_vec(self).map_err(other_release)
    }

    /// The task that [`to_bytes`](Self::to_bytes) took.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        serde_json::from_slice(bytes).map_err(other_release)
    }

    pub(super) fn sources(&self) -> Vec<Source> {
        self.files.iter().map(|file| file.source.clone()).collect()
    }

    /// Whether one of its files may crash the process that reads it.
    pub fn is_risky(&self) -> bool {
        self.files.iter().any(|file| file.route == Route::Isolated)
    }

    /// The seconds of processor time after which to give up, if its file seems damaged. Some
    /// damage sends the NetCDF library into an endless loop.
    pub fn patience(&self) -> Option<f64> {
        let file = self.files.iter().find(|file| file.doubt.is_some())?;
        Some(5.0 + 2e-6 * file.source.size as f64)
    }
}

impl Parts {
    /// Only a host's workers send or stage rows, and they have all of them in the first part.
    fn outcome(&mut self) -> Option<&mut Outcome> {
        match self.0.first_mut() {
            Some(Part::Read(outcome)) => Some(outcome),
            _ => None,
        }
    }

    /// Whether there are rows that a cluster's worker is to stage.
    pub fn has_rows_to_stage(&mut self) -> bool {
        let is_wanted = |it: &Outcome| !it.read.iter().any(|done| done.file.is_unstaged);
        self.outcome()
            .is_some_and(|it| !it.batches.is_empty() && is_wanted(it))
    }

    /// Puts the rows in data files. The inner error is the writer's refusal of them.
    pub async fn stage(mut self, mut writer: Writer) -> Result<Result<Self, String>> {
        if let Some(outcome) = self.outcome() {
            if let Err(refusal) = outcome.write_to(&mut writer).await? {
                writer.abort().await?;
                return Ok(Err(refusal));
            }
            outcome.staged = Some(writer.stage().await?);
        }
        Ok(Ok(self))
    }

    /// JSON, and then an Arrow stream for each batch.
    pub fn into_bytes(mut self) -> Result<Vec<Vec<u8>>> {
        let mut bytes = vec![serde_json::to_vec(&self.0).map_err(other_release)?];
        for batch in self
            .outcome()
            .into_iter()
            .flat_map(|it| it.batches.drain(..))
        {
            bytes.push(write_stream(&batch)?);
        }
        Ok(bytes)
    }

    /// The parts that [`into_bytes`](Self::into_bytes) took.
    pub fn from_bytes(bytes: &[impl AsRef<[u8]>]) -> Result<Self> {
        let (json, streams) = bytes
            .split_first()
            .ok_or_else(|| other_release("no reply"))?;
        let mut parts = Self(serde_json::from_slice(json.as_ref()).map_err(other_release)?);
        for stream in streams {
            let outcome = parts.outcome().ok_or_else(|| other_release("stray rows"))?;
            for batch in StreamReader::try_new(Cursor::new(stream.as_ref()), None)? {
                outcome.batches.push(batch?);
            }
        }
        Ok(parts)
    }
}

impl Outcome {
    /// Hands over the rows. The inner error is a refusal of them, after which a run can go on.
    pub async fn write_to(&mut self, writer: &mut Writer) -> Result<Result<(), String>> {
        let written = match self.staged.take() {
            Some(staged) => writer.adopt_checked(staged).await,
            None => {
                writer
                    .write_checked(std::mem::take(&mut self.batches), true)
                    .await
            }
        };
        match written {
            Err(error) if !writer.is_open() => Err(error),
            Err(refusal) => Ok(Err(refusal.to_string())),
            Ok(notes) => {
                for (key, notes) in notes {
                    let mut files = self.read.iter_mut();
                    if let Some(done) = files.find(|it| key.is_empty() || it.key == key) {
                        done.notes.extend(notes);
                    }
                }
                Ok(Ok(()))
            }
        }
    }
}
