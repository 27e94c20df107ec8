//! The loop: plans a change, publishes it, and starts over until it is known to be in the table.

use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

use super::change::{Change, Planned};
use super::draft::draft;
use super::log;
use super::outcome::{Outcome, Sent};
use super::used_files::files;
use crate::table::handle::Table;
use crate::table::snapshot::Snapshot;
use crate::table::store::{Created, Litter, Location, Store};
use crate::{Error, Result, StorageCause};

/// How often a commit goes on after the object store has failed it, its own retries included.
const STORAGE_ATTEMPTS: usize = 3;

impl Table {
    /// Commits a change to the latest version, and moves this table to the result.
    pub(crate) async fn commit(&mut self, name: &str, change: &mut dyn Change) -> Result<()> {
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
        was_orphaned: false,
        is_not_durable: false,
        was_only_denied: true,
    };
    let mut failures = 0;
    loop {
        let error = match attempt.run(change).await {
            Ok(Some(table)) => return Ok(table),
            Ok(None) => Error::CommitConflict(format!(
                "table '{location}': other writers kept committing first; nothing was changed"
            )),
            Err(error @ Error::Storage(_)) if attempt.can_ask_again() => {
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
    /// A commit of which it is not yet known whether it is in the table.
    unsettled: Option<Sent>,
    was_orphaned: bool,
    /// The manifest may be on the disk, but its folder was not synced.
    is_not_durable: bool,
    /// Every try to publish the unsettled commit was denied.
    was_only_denied: bool,
}

impl Attempt<'_> {
    /// The table after the change, or `None` if another writer was faster.
    async fn run(&mut self, change: &mut dyn Change) -> Result<Option<Table>> {
        if let Some(table) = self.settle().await? {
            return Ok(Some(table));
        }
        // A manifest that has not arrived is sent again as it is, so either try may win.
        if self.unsettled.is_none() {
            let latest = Snapshot::latest(self.store).await?;
            let latest =
                latest.map(|snapshot| Table::new(self.store, self.location, snapshot, false));
            let planned = match &latest {
                Some(latest) => change.plan(latest, self.litter).await,
                None => change.create(self.store, self.litter).await,
            };
            let planned = match (planned, &latest) {
                (Ok(Some(planned)), _) => planned,
                (Ok(None), Some(_)) => return Ok(latest),
                (Ok(None), None) => return Err(Table::not_found(self.location)),
                // A clean-up may have removed the files of a version that is not the latest any more.
                (Err(Error::Damaged(_)), Some(read)) if read.is_outdated().await? => {
                    return Ok(None);
                }
                (Err(error), _) => return Err(error),
            };
            self.prepare(latest, planned).await?;
        }
        self.publish().await?;
        self.settle().await
    }

    async fn prepare(&mut self, latest: Option<Table>, planned: Planned) -> Result<()> {
        let previous = latest.as_ref().map(|table| table.snapshot.as_ref());
        let draft = draft(self.store, previous, planned, self.name, self.id).await?;
        let mut new_files = self.litter.among(&files(self.store, draft.manifest()));
        // Another program's clean-up takes an orphan for a version, and removes its files.
        if self.was_orphaned {
            self.store.check_present(new_files.clone()).await?;
        }
        // The name of a deletion file can come back, with another writer.
        new_files.retain(|path| path.extension() == Some("lance"));
        self.litter.protect(true);
        self.unsettled = Some(Sent {
            id: self.id.into(),
            snapshot: Arc::new(draft),
            new_files,
        });
        Ok(())
    }

    async fn publish(&mut self) -> Result<()> {
        let Some(file) = self.unsettled.as_ref().map(|sent| &sent.snapshot.file) else {
            return Ok(());
        };
        let path = &file.location.path;
        let made = self.store.put_new(path, file.content.clone()).await;
        if let Ok(Some(Created { e_tag: Some(tag) })) = &made {
            Snapshot::remember(self.store, file, tag.clone());
        }
        let cause = made.as_ref().err().and_then(Error::storage_cause);
        self.was_only_denied &= cause == Some(StorageCause::PermissionDenied);
        // A disk is asked once, and its answer is final. In an object store, the client's retry
        // can meet its own first try, and a request can arrive after it has timed out.
        if self.store.on_disk(path).is_some() {
            let is_ours = |content: Option<_>| content.as_ref() == Some(&file.content);
            match &made {
                Ok(Some(_)) => {}
                Ok(None) => self.settled(),
                Err(_) if self.store.read(path).await.is_ok_and(|c| !is_ours(c)) => self.settled(),
                Err(_) => self.is_not_durable = true,
            }
        }
        made.map(drop)
    }

    /// Finds out what became of the last try, if the table has reached its version.
    async fn settle(&mut self) -> Result<Option<Table>> {
        let Some(sent) = &self.unsettled else {
            return Ok(None);
        };
        let latest = Snapshot::latest(self.store).await?;
        let Some(latest) = latest.filter(|it| it.manifest().version >= sent.version()) else {
            return Ok(None);
        };
        let (outcome, ours) = (
            sent.outcome(self.store, &latest).await?,
            sent.snapshot.clone(),
        );
        match outcome {
            Outcome::Committed => self.litter.release(&files(self.store, ours.manifest())),
            Outcome::Refused => {}
            Outcome::Orphaned => {
                self.was_orphaned = true;
                // If it stays, a clean-up knows it for what it is.
                let _ = self.store.remove(&ours.file.location.path).await;
            }
        }
        self.settled();
        if outcome != Outcome::Committed {
            return Ok(None);
        }
        // The commit stands without this, and a clean-up does not go on before it has worked.
        let _ = self.store.remove_version_hint().await;
        self.store.touch();
        Ok(Some(Table::new(self.store, self.location, ours, false)))
    }

    fn settled(&mut self) {
        (self.unsettled, self.was_only_denied) = (None, true);
        self.litter.protect(false);
    }

    /// A sync that has failed may report success the next time, although the data is gone.
    fn can_ask_again(&self) -> bool {
        self.unsettled.is_some() && !self.is_not_durable
    }

    fn give_up(&self, error: Error) -> Error {
        let Some(version) = self.unsettled.as_ref().map(Sent::version) else {
            return error;
        };
        let doubt = match self.is_not_durable {
            true => format!("version {version} was committed, and will survive a power loss"),
            false => format!("version {version} was committed"),
        };
        let error = error.map_message(|message| {
            format!("{message}. It is unknown whether {doubt}: look at the table before you repeat the change")
        });
        // A caller may repeat a change after an outage, but not after this.
        match error {
            Error::Storage(_) if self.is_not_durable || !self.was_only_denied => {
                error.caused_by(StorageCause::CommitUnknown)
            }
            _ => error,
        }
    }
}
