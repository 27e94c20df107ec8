//! Collects rows, and writes them in the background as fragments of the target size.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread::available_parallelism;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};

use super::admit::used_parts;
use super::file::{FileFormat, StagedFile, join, write_file};
use super::options::WriteOptions;
use super::padding::Padding;
use crate::nd::row_bytes;
use crate::table::schema::{MergedSchema, union};
use crate::table::session::Task;
use crate::table::store::{Litter, Store};
use crate::{Error, Result};

/// Past this many, small batches are joined: each costs far more memory than its values.
const LOOSE_BATCHES: usize = 64;
const SMALL_BATCH_BYTES: u64 = 256 << 10;

/// The size of a fragment on disk.
pub(crate) fn fragment_target(given: Option<u64>) -> Result<u64> {
    match given {
        Some(0) => Err(Error::InvalidOption(
            "target_fragment_bytes must be at least 1".into(),
        )),
        given => Ok(given.unwrap_or(128 << 20)),
    }
}

/// The most that the rows of one fragment may take in memory, however well they compress. The
/// upper end keeps a column within the 32-bit offsets of one batch.
pub(crate) fn memory_limit(target: u64) -> u64 {
    target.saturating_mul(2).clamp(256 << 20, 2000 << 20)
}

/// A disk never makes a writer wait long, so fragments beyond one a core would only take memory.
fn parallelism(store: &Store, options: &WriteOptions) -> usize {
    let most = options.write_parallelism.unwrap_or(4);
    match store.on_disk(&store.base).and(available_parallelism().ok()) {
        Some(cores) => most.min(cores.get().max(2)),
        None => most,
    }
}

pub(super) struct Buffer {
    store: Store,
    litter: Litter,
    pub format: Arc<FileFormat>,
    target: u64,
    /// The most that the rows of a fragment take in memory.
    memory: u64,
    parallelism: usize,
    /// The rows so far, in order: in finished files, in files being written, and in memory.
    done: Vec<StagedFile>,
    writing: VecDeque<(Task<StagedFile>, u64)>,
    pending: Vec<RecordBatch>,
    /// The rows that have left memory, and all rows.
    cut_rows: u64,
    rows: u64,
    pending_bytes: u64,
    padding: Padding,
    /// How many of the last pending batches are small.
    loose: usize,
    /// The sizes on disk and in memory of the finished files.
    measured: (u64, u64),
    pub boundary: Option<Boundary>,
}

/// A place after which rows can be dropped without a trace: no file holds rows from both sides,
/// and no row before it is cast to a type that came after it.
pub(super) struct Boundary {
    pub row: u64,
    pub columns: MergedSchema,
}

impl Buffer {
    pub fn new(
        store: &Store,
        litter: &Litter,
        format: FileFormat,
        options: &WriteOptions,
    ) -> Result<Self> {
        let target = fragment_target(options.target_fragment_bytes)?;
        Ok(Self {
            store: store.clone(),
            litter: litter.clone(),
            format: Arc::new(format),
            target,
            memory: options.fragment_memory.unwrap_or(memory_limit(target)),
            parallelism: parallelism(store, options),
            done: Vec::new(),
            writing: VecDeque::new(),
            pending: Vec::new(),
            cut_rows: 0,
            rows: 0,
            pending_bytes: 0,
            padding: Padding::default(),
            loose: 0,
            measured: (0, 0),
            boundary: None,
        })
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// Keeps the rows so far from being joined with later ones, which casts them.
    pub fn columns_changed(&mut self) {
        self.loose = 0;
    }

    /// Adds rows that `columns` have absorbed.
    pub async fn push(&mut self, batch: RecordBatch, columns: &MergedSchema) -> Result<()> {
        while !self.writing.is_empty() && self.holds_too_much() {
            self.await_oldest().await?;
        }
        let weights = row_bytes(&batch);
        let mut start = 0;
        self.padding.start_schema(batch.schema_ref());
        for (row, &bytes) in weights.iter().enumerate() {
            // A row that would overshoot by more than it fills starts the next fragment.
            while self.rows > self.cut_rows && self.is_full(bytes) {
                // Until one file is done, nothing is known of how well the rows compress.
                if self.measured.1 == 0 && !self.writing.is_empty() {
                    self.await_oldest().await?;
                    continue;
                }
                self.keep(&batch, start..row, &weights, columns)?;
                start = row;
                self.cut(columns).await?;
                self.padding.start_schema(batch.schema_ref());
            }
            self.pending_bytes += bytes;
            self.padding.add_rows(1);
            self.rows += 1;
        }
        self.keep(&batch, start..weights.len(), &weights, columns)
    }

    /// Whether a row of this size never shares a fragment with a later one.
    pub fn fills_fragment(&self, row_bytes: u64) -> bool {
        row_bytes > self.memory
    }

    /// Fragments that compress well reach the limit in memory. Not all of them need do so at once.
    fn holds_too_much(&self) -> bool {
        let writing: u64 = self.writing.iter().map(|(_, memory)| memory).sum();
        let each = self.memory / 4 * 3;
        writing + self.pending_bytes > each.saturating_mul(self.parallelism as u64)
    }

    fn is_full(&self, next_row: u64) -> bool {
        let ratio = match self.measured {
            (_, 0) => 1.0,
            (disk, memory) => disk as f64 / memory as f64,
        };
        (self.pending_bytes + next_row / 2) as f64 * ratio >= self.target as f64
            || (self.padding).exceeds(self.pending_bytes + next_row, self.memory)
    }

    fn keep(
        &mut self,
        batch: &RecordBatch,
        rows: std::ops::Range<usize>,
        weights: &[u64],
        columns: &MergedSchema,
    ) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        self.pending.push(part_of(batch, rows.start, rows.len())?);
        let is_small = weights[rows].iter().sum::<u64>() < SMALL_BATCH_BYTES;
        self.loose = if is_small { self.loose + 1 } else { 0 };
        if self.loose == LOOSE_BATCHES {
            let loose = self.pending.split_off(self.pending.len() - LOOSE_BATCHES);
            let schema = schema_of(&loose, columns);
            self.pending.push(join(&loose, &schema)?);
            self.loose = 0;
        }
        Ok(())
    }

    /// Takes the pending rows from `row` on out of the buffer's batches.
    fn split_pending(&mut self, row: u64) -> Result<Vec<RecordBatch>> {
        let mut keep = (row - self.cut_rows) as usize;
        let mut later = Vec::new();
        for batch in std::mem::take(&mut self.pending) {
            let (rows, early) = (batch.num_rows(), keep.min(batch.num_rows()));
            keep -= early;
            if early > 0 {
                self.pending.push(part_of(&batch, 0, early)?);
            }
            if early < rows {
                later.push(part_of(&batch, early, rows - early)?);
            }
        }
        Ok(later)
    }

    fn set_pending(&mut self, batches: Vec<RecordBatch>) {
        self.pending_bytes = batches.iter().flat_map(row_bytes).sum();
        self.padding = Padding::default();
        for batch in &batches {
            self.padding.start_schema(batch.schema_ref());
            self.padding.add_rows(batch.num_rows() as u64);
        }
        self.pending = batches;
        self.loose = 0;
    }

    /// Starts writing the pending rows, or those before the boundary.
    async fn cut(&mut self, columns: &MergedSchema) -> Result<()> {
        let (end, columns) = match &self.boundary {
            Some(boundary) if boundary.row > self.cut_rows => (boundary.row, &boundary.columns),
            _ => (self.rows, columns),
        };
        let columns = &columns.clone();
        let later = self.split_pending(end)?;
        let (batches, before) = (std::mem::take(&mut self.pending), self.pending_bytes);
        self.set_pending(later);
        self.cut_rows = end;

        let (store, format, litter) =
            (self.store.clone(), self.format.clone(), self.litter.clone());
        let schema = schema_of(&batches, columns);
        let marks = columns.marks().clone();
        let write = async move {
            let file = write_file(&store, &format, schema, batches, &litter).await?;
            Ok(StagedFile { marks, ..file })
        };
        self.writing.push_back((
            self.store.runtime().spawn(write)?,
            before.saturating_sub(self.pending_bytes),
        ));
        while self.writing.len() >= self.parallelism
            || (self.writing.front()).is_some_and(|(task, _)| task.is_finished())
        {
            self.await_oldest().await?;
        }
        Ok(())
    }

    async fn await_oldest(&mut self) -> Result<()> {
        if let Some((task, memory)) = self.writing.pop_front() {
            let file = task.join().await?;
            self.measured = (self.measured.0 + file.bytes, self.measured.1 + memory);
            self.done.push(file);
        }
        Ok(())
    }

    /// Waits for the files that are being written. Their errors come out here.
    pub async fn settle(&mut self) -> Result<()> {
        while !self.writing.is_empty() {
            self.await_oldest().await?;
        }
        Ok(())
    }

    /// Writes all rows, and waits for that.
    pub async fn flush(&mut self, columns: &MergedSchema) -> Result<()> {
        while self.rows > self.cut_rows {
            self.cut(columns).await?;
        }
        self.settle().await
    }

    /// Writes all rows, and hands over their files.
    pub async fn take_files(&mut self, columns: &MergedSchema) -> Result<Vec<StagedFile>> {
        self.flush(columns).await?;
        Ok(std::mem::take(&mut self.done))
    }

    /// Adds files that another writer has staged, after all rows so far.
    pub async fn push_files(
        &mut self,
        files: Vec<StagedFile>,
        columns: &MergedSchema,
    ) -> Result<()> {
        self.flush(columns).await?;
        self.rows += files.iter().map(|file| file.rows).sum::<u64>();
        self.cut_rows = self.rows;
        self.done.extend(files);
        Ok(())
    }

    /// Drops the rows after what was the boundary. Their files stay with the litter.
    pub async fn truncate(&mut self, boundary: u64) -> Result<()> {
        self.settle().await?;
        if boundary >= self.cut_rows {
            self.split_pending(boundary)?;
        } else {
            self.pending.clear();
        }
        while self.cut_rows > boundary
            && let Some(file) = self.done.pop()
        {
            self.cut_rows -= file.rows;
        }
        self.rows = boundary;
        let kept = std::mem::take(&mut self.pending);
        self.set_pending(kept);
        Ok(())
    }
}

fn schema_of(batches: &[RecordBatch], columns: &MergedSchema) -> SchemaRef {
    Arc::new(Schema::new(union(batches, columns.fields())))
}

/// Some rows of a batch, with just the columns that they use.
fn part_of(batch: &RecordBatch, start: usize, rows: usize) -> Result<RecordBatch> {
    match rows == batch.num_rows() {
        true => Ok(batch.clone()),
        false => used_parts(&batch.slice(start, rows)),
    }
}
