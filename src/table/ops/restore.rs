//! Makes an earlier version the latest again.
//!
//! A restore is the one change that uses files which the latest version does not, and which a
//! clean-up may therefore be removing. So it first *pins* them, and then looks whether their
//! manifest is still there. A clean-up removes manifests first, and then looks for pins. Whichever
//! of the two is later sees the other.

use std::sync::Arc;

use async_trait::async_trait;
use lance_table::transaction::Operation;
use object_store::path::Path;

use crate::table::commit::{self, Change, Planned};
use crate::table::handle::Table;
use crate::table::snapshot::Snapshot;
use crate::table::store::{Litter, Store};
use crate::{Error, Result};

/// Lance's own clean-up also takes this for a temporary file, and removes it after seven days.
const PIN_PREFIX: &str = ".tmp-restore-";

impl Table {
    /// Makes a new version with the contents of an earlier one.
    pub async fn restore(&mut self, version: u64) -> Result<()> {
        let pinned = None;
        self.commit("restore", &mut Restore { version, pinned })
            .await
    }
}

struct Restore {
    version: u64,
    pinned: Option<Arc<Snapshot>>,
}

#[async_trait]
impl Change for Restore {
    async fn plan(&mut self, latest: &Table, litter: &Litter) -> Result<Option<Planned>> {
        if self.pinned.is_none() {
            self.pinned = Some(pin(latest, self.version, litter).await?);
        }
        let version = self.version;
        Ok(Some(Planned {
            restored: self.pinned.clone(),
            ..Operation::Restore { version }.into()
        }))
    }
}

/// The pin lasts as long as `litter`.
async fn pin(latest: &Table, version: u64, litter: &Litter) -> Result<Arc<Snapshot>> {
    let (old, store) = (latest.checkout(version).await?.snapshot, latest.store());
    let files = commit::files_and_indexes(store, &old.file).await?;
    let names: Vec<_> = files.iter().map(|path| store.relative(path)).collect();
    let name = format!("{PIN_PREFIX}{}", uuid::Uuid::new_v4().simple());
    let path = store.versions_folder().join(name);
    litter.add(path.clone());
    store.put_new(&path, names.join("\n").into()).await?;

    let is_orphan = commit::own_entry(old.manifest()).is_some_and(|own| {
        let mut log = commit::entries(latest.snapshot.manifest());
        log.any(|entry| entry.version == version && entry.id != own.id)
    });
    let content = store.read(&old.file.location.path).await?;
    if is_orphan || content.as_ref() != Some(&old.file.content) {
        return Err(Error::InvalidArgument(format!(
            "table '{}' has no version {version}: a clean-up has removed it",
            latest.location()
        )));
    }
    // Another program's clean-up that was cut short leaves versions without their files.
    store
        .check_present(commit::files(store, old.manifest()))
        .await?;
    Ok(old)
}

/// The files that restores are about to use.
pub(super) async fn pinned_files(store: &Store) -> Result<Vec<Path>> {
    let mut paths = Vec::new();
    for name in store.names(&store.versions_folder()).await? {
        if name.starts_with(PIN_PREFIX)
            && let Some(names) = store.read(&store.versions_folder().join(name)).await?
        {
            let names = String::from_utf8_lossy(&names);
            paths.extend(names.lines().map(|name| store.inside(name)));
        }
    }
    Ok(paths)
}
