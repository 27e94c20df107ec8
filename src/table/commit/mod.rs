//! The one commit loop. Every change to a table goes through it.
//!
//! It builds the next manifest from the latest one, and publishes it under exactly the next
//! number. Lance's own commit would rebase a stale change, which can put values under another
//! variable, so only this loop retries, planning anew each time.

mod edit;
mod log;
mod manifest;
mod schema;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use backon::{BackoffBuilder, ExponentialBuilder};
use lance_core::datatypes::Schema as LanceSchema;
use lance_table::transaction::Operation;

pub(crate) use edit::{Edit, Start, exists};
pub(crate) use log::operation_of;
pub(crate) use manifest::files;
pub(crate) use schema::TableSchema;

use super::Location;
use super::Table;
use super::snapshot::Snapshot;
use super::store::{Litter, Store};
use crate::{Error, Result};

/// How often a commit goes on after the object store has failed it, its own retries included.
const STORAGE_ATTEMPTS: usize = 3;

/// One version's worth of change, planned against the version before it.
pub(crate) struct Planned {
    pub operation: Operation,
    /// A new schema, for an operation that cannot carry one.
    pub schema: Option<LanceSchema>,
}

impl From<Operation> for Planned {
    fn from(operation: Operation) -> Self {
        Self {
            operation,
            schema: None,
        }
    }
}

/// A change that can be planned against any version.
#[async_trait]
pub(crate) trait Change: Send {
    /// The change to `latest`, if there is anything to do. Files written go to `litter`.
    async fn plan(&mut self, latest: &Table, litter: &Litter) -> Result<Option<Planned>>;

    /// The first version of a table, if this change can make one.
    async fn create(&mut self, _store: &Store, _litter: &Litter) -> Result<Option<Planned>> {
        Ok(None)
    }
}

impl Table {
    /// Commits a change to the latest version, and moves this table to the result.
    pub(super) async fn commit(&mut self, name: &str, change: &mut dyn Change) -> Result<()> {
        self.check_writable()?;
        let litter = Litter::new(self.store());
        let committed = commit(self.store(), self.location(), name, change, &litter).await;
        litter.clear().await;
        *self = committed?;
        Ok(())
    }
}

/// Commits `change` under the operation `name`. On success, `litter` gives up the files in use.
pub(crate) async fn commit(
    store: &Store,
    location: &Location,
    name: &str,
    change: &mut dyn Change,
    litter: &Litter,
) -> Result<Table> {
    let mut delays = ExponentialBuilder::new()
        .with_jitter()
        .with_min_delay(Duration::from_millis(2))
        .with_max_delay(Duration::from_millis(500))
        .with_total_delay(Some(Duration::from_secs(600)))
        .without_max_times()
        .build();
    let id = log::new_id();
    let mut attempt = Attempt {
        store,
        location,
        name,
        id: &id,
        litter,
        unsettled: None,
    };
    let mut failures = 0;
    loop {
        let error = match attempt.run(change).await {
            Ok(Some(table)) => return Ok(table),
            Ok(None) => Error::CommitConflict(format!(
                "table '{location}': other writers kept committing first; nothing was changed"
            )),
            Err(error @ Error::Storage(_)) if attempt.unsettled.is_some() => {
                failures += 1;
                error
            }
            Err(error) => return Err(attempt.give_up(error)),
        };
        match delays.next().filter(|_| failures < STORAGE_ATTEMPTS) {
            Some(delay) => tokio::time::sleep(delay).await,
            None => return Err(attempt.give_up(error)),
        }
    }
}

struct Attempt<'a> {
    store: &'a Store,
    location: &'a Location,
    name: &'a str,
    id: &'a str,
    litter: &'a Litter,
    /// A version that we tried to publish, and that may be ours although we heard otherwise.
    unsettled: Option<u64>,
}

impl Attempt<'_> {
    /// The table after the change, or `None` if another writer was faster.
    async fn run(&mut self, change: &mut dyn Change) -> Result<Option<Table>> {
        let latest = Snapshot::latest(self.store).await?;
        if let Some(table) = self.settle(latest.as_ref()).await? {
            return Ok(Some(table));
        }
        let latest = latest.map(|snapshot| Table::new(self.location, snapshot, false));
        let planned = match &latest {
            Some(latest) => change.plan(latest, self.litter).await,
            None => change.create(self.store, self.litter).await,
        };
        let planned = match (planned, &latest) {
            (Ok(Some(planned)), _) => planned,
            (Ok(None), Some(_)) => return Ok(latest),
            (Ok(None), None) => return Err(Table::not_found(self.location)),
            // A clean-up may have removed the files of a version that is not the latest any more.
            (Err(Error::Damaged(_)), Some(read)) if read.is_outdated().await? => return Ok(None),
            (Err(error), _) => return Err(error),
        };
        let previous = latest.as_ref().map(|table| table.snapshot.as_ref());
        let draft = manifest::Draft::new(self.store, previous, planned, self.name, self.id).await?;
        let version = draft.version();
        self.unsettled = Some(version);
        self.litter.protect(true);
        let on_disk = self.store.on_disk(draft.path());
        let ours = match draft.publish(self.store).await {
            Ok(Some(ours)) => ours,
            // This may yet be ours: a retry within the storage client can meet its first try.
            Ok(None) => return Ok(None),
            Err(error) => {
                if on_disk.is_some_and(|file| matches!(file.try_exists(), Ok(false))) {
                    self.settled();
                }
                return Err(error);
            }
        };
        // The number was free, but so is that of an old version which a clean-up has removed.
        let latest = Snapshot::latest(self.store).await?;
        if log::took_effect(latest.as_deref(), version, self.id).await? {
            return Ok(Some(self.succeed(Arc::new(ours))));
        }
        let _ = self.store.objects.delete(&ours.file.path).await;
        self.settled();
        Ok(None)
    }

    /// Finds out what became of the last try, if the table has reached its version.
    async fn settle(&mut self, latest: Option<&Arc<Snapshot>>) -> Result<Option<Table>> {
        let Some(version) = self.unsettled else {
            return Ok(None);
        };
        match latest.filter(|latest| latest.manifest.version >= version) {
            Some(latest) if log::took_effect(Some(latest), version, self.id).await? => {
                let ours = Snapshot::at(self.store, version).await?;
                return Ok(Some(self.succeed(ours.unwrap_or_else(|| latest.clone()))));
            }
            // A request to an object store can still arrive after it has timed out.
            None => {}
            Some(_) => self.settled(),
        }
        Ok(None)
    }

    fn settled(&mut self) {
        self.unsettled = None;
        self.litter.protect(false);
    }

    fn succeed(&mut self, ours: Arc<Snapshot>) -> Table {
        self.litter
            .release(&manifest::files(self.store, &ours.manifest));
        self.settled();
        Table::new(self.location, ours, false)
    }

    fn give_up(&self, error: Error) -> Error {
        let Some(version) = self.unsettled else {
            return error;
        };
        error.map_message(|message| {
            format!(
                "{message}. It is unknown whether version {version} was committed: look at the \
                 table before you repeat the change"
            )
        })
    }
}
