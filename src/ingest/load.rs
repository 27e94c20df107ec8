//! The work of the driver: storing in order what the workers have read.

use foldhash::HashSet;
use futures::FutureExt;
use futures::future::BoxFuture;
use tempfile::TempPath;

use super::commit::Committer;
use super::host::Hosting;
use super::plan::Plan;
use super::task::{Outcome, PendingFile};
use super::workers::{Started, Step, Workers};
use crate::table::Conventions;
use crate::{Error, Result};

pub(super) struct Loader<'a> {
    pub plan: &'a mut Plan,
    pub committer: &'a mut Committer,
    pub workers: Workers,
    pub hosting: Option<&'a Hosting>,
    /// The number of files that have been dealt with, and of all.
    pub progress: (u64, u64),
    /// Those of the rows that have been read.
    pub conventions: Conventions,
}

impl Loader<'_> {
    /// Loads files that the progress does not count yet.
    pub async fn load_all(&mut self, files: Vec<PendingFile>) -> Result<()> {
        self.progress.1 += files.len() as u64;
        self.advance(0);
        self.load(files).await
    }

    fn load(&mut self, files: Vec<PendingFile>) -> BoxFuture<'_, Result<()>> {
        let queue = self.workers.queue(files, self.committer.every);
        self.finish_all(queue).boxed()
    }

    async fn finish_all(&mut self, tasks: impl Iterator<Item = Started>) -> Result<()> {
        for task in tasks {
            self.finish(task).await?;
        }
        Ok(())
    }

    fn finish(&mut self, task: Started) -> BoxFuture<'_, Result<()>> {
        let work = async move {
            let steps = match task.reply.await? {
                Ok(steps) => steps,
                Err(reason) => return self.refuse(task.files, reason).await,
            };
            for step in steps {
                match step {
                    Step::Store(outcome) => self.store(outcome).await?,
                    Step::Await(task) => self.finish(task).await?,
                    Step::Start(files) => self.load(files).await?,
                }
            }
            Ok(())
        };
        work.boxed()
    }

    fn advance(&mut self, files: usize) {
        self.progress.0 += files as u64;
        if let Some(hosting) = self.hosting {
            hosting.host.progress(self.progress.0, self.progress.1);
        }
    }

    /// Smaller tasks find the guilty file among several, and keep the others together.
    async fn refuse(&mut self, mut files: Vec<PendingFile>, reason: String) -> Result<()> {
        let is_on_cluster = self.hosting.is_some_and(|it| it.cluster_threads.is_some());
        if is_on_cluster && files.iter().any(|file| !file.is_unstaged) {
            files.iter_mut().for_each(|file| file.is_unstaged = true);
            return self.load(files).await;
        }
        if files.len() > 1 {
            let half = files.len().div_ceil(2);
            return self.finish_all(self.workers.queue(files, half)).await;
        }
        (self.plan.report.failed).extend(files.pop().map(|file| file.failed(reason)));
        self.advance(1);
        Ok(())
    }

    async fn store(&mut self, mut outcome: Outcome) -> Result<()> {
        let spans = outcome.read.iter_mut().flat_map(|done| done.rest.drain(..));
        let spans: Vec<_> = spans.collect();
        let _copy = spans
            .first()
            .and_then(|span| span.copy.clone())
            .map(TempPath::try_from_path);
        let (failed, read) = (outcome.failed.len(), outcome.read.len());
        self.plan.report.failed.extend(outcome.failed.drain(..));
        self.plan.take_losers(&mut outcome.read);
        self.advance(failed + outcome.archives.len() + read - outcome.read.len());
        self.plan.archives.append(&mut outcome.archives);
        self.conventions
            .extend(std::mem::take(&mut outcome.conventions));

        let mut keys = HashSet::default();
        let is_distinct = outcome.read.iter().all(|done| keys.insert(&done.key));
        let has_losers = outcome.read.len() < read;
        let writer = &mut self.committer.writer;
        writer.savepoint();
        // Rows that are not wanted are written too, so that the rollback removes staged files.
        let mut written = outcome.write_to(writer).await?;
        if written.is_ok() && is_distinct && !has_losers {
            written = self.write_spans(spans, &mut outcome).await?;
            if written.is_ok() {
                self.committer.writer.release();
                self.advance(read);
                for done in outcome.read {
                    self.committer.keys.push(done.key.clone());
                    self.plan.count(done);
                }
                return self.committer.commit_if_due().await;
            }
        }
        self.committer.writer.rollback().await?;
        let files = outcome.read.into_iter().map(|done| done.file).collect();
        match written.err().filter(|_| !has_losers) {
            Some(reason) => self.refuse(files, reason).await,
            None if is_distinct => self.load(files).await,
            None => self.refuse(files, "two files have one key".into()).await,
        }
    }

    /// The remaining chunks of the last file of `first`, which gets their notes.
    async fn write_spans(
        &mut self,
        spans: Vec<PendingFile>,
        first: &mut Outcome,
    ) -> Result<Result<(), String>> {
        for mut task in self.workers.queue(spans, 1) {
            let mut outcome = loop {
                match task.reply.await?.map(|steps| steps.into_iter().next()) {
                    Ok(Some(Step::Store(outcome))) => break outcome,
                    Ok(Some(Step::Await(declined))) => task = declined,
                    Ok(_) => return Err(Error::Internal("chunks were put off".into())),
                    Err(reason) => return Ok(Err(reason)),
                }
            };
            if let Some((_, reason)) = outcome.failed.pop() {
                return Ok(Err(reason));
            }
            if let Err(reason) = outcome.write_to(&mut self.committer.writer).await? {
                return Ok(Err(reason));
            }
            self.conventions.extend(outcome.conventions);
            if let Some((done, span)) = first.read.last_mut().zip(outcome.read.pop()) {
                done.notes.extend(span.notes);
            }
        }
        Ok(Ok(()))
    }
}
