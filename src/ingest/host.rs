//! What a program around a run can add to it.

use std::path::Path;
use std::sync::Arc;

use futures::future::BoxFuture;

use super::task::{Parts, Task};
use crate::Result;
use crate::nd::convert::Row;
use crate::netcdf::{self, Refusal};

/// What a task comes to. The inner error fails its files, as a crash of its worker does; the outer
/// one ends the run.
pub type Reply<T> = BoxFuture<'static, Result<Result<T, String>>>;

/// The key of a file, or `None` to skip it, or why it has none.
pub type GivenKey = Result<Option<String>, String>;

/// The program around a run.
pub trait Host: Send + Sync {
    /// The key of each file.
    fn keys(&self, paths: Vec<String>) -> BoxFuture<'static, Result<Vec<GivenKey>>>;

    /// Has a worker begin to pass `task` to [`read_on_worker`](super::read::read_on_worker).
    fn start(&self, task: Task) -> Reply<Parts>;

    /// Hears how many of the files that are to be read have been dealt with.
    fn progress(&self, done: u64, total: u64);
}

/// A host, and what it is there for.
#[derive(Clone)]
pub struct Hosting {
    /// Its library gets the files that the native reader declines.
    pub host: Arc<dyn Host>,
    /// Whether the keys are the host's.
    pub gives_keys: bool,
    /// Whether its library must read every file.
    pub reads_all: bool,
    /// The number of threads of the cluster that reads all files and stages their rows, if any.
    pub cluster_threads: Option<usize>,
    /// As [`TASK_BYTES`](super::task::TASK_BYTES).
    pub task_bytes: u64,
}

/// Another reader of files.
pub trait Library {
    /// The dataset at a local `path`, cut into the run's chunks. It may be a copy of `source`.
    fn open(&self, path: &Path, source: &str) -> Result<Box<dyn Opened + '_>, Refusal>;
}

/// A dataset whose values have not been read yet.
pub trait Opened {
    /// The groups and variables of the file that it lacks.
    fn left_out(&self) -> Result<Vec<String>, Refusal>;
    /// Whether some variable has this dimension.
    fn has_dimension(&self, name: &str) -> Result<bool, Refusal>;
    /// A global attribute as Python prints it.
    fn attribute(&self, name: &str) -> Result<Option<String>, Refusal>;
    /// The number of chunks, and about what the values of the largest take.
    fn size(&self) -> Result<(u64, u64), Refusal>;
    /// Reads one chunk.
    fn row(&mut self, number: u64) -> Result<Row, Refusal>;
    /// What the reader has warned of so far.
    fn warnings(&self) -> Result<Vec<String>, Refusal> {
        Ok(Vec::new())
    }
}

impl Opened for netcdf::File {
    fn left_out(&self) -> Result<Vec<String>, Refusal> {
        Ok(self.left_out().to_vec())
    }

    fn has_dimension(&self, name: &str) -> Result<bool, Refusal> {
        Ok(self.has_dimension(name))
    }

    fn attribute(&self, name: &str) -> Result<Option<String>, Refusal> {
        self.attribute(name)
    }

    fn size(&self) -> Result<(u64, u64), Refusal> {
        Ok((self.rows(), self.row_bytes()))
    }

    fn row(&mut self, number: u64) -> Result<Row, Refusal> {
        self.row(number)
    }
}
