//! Finds out whether a manifest that we tried to publish is a version of the table.

use super::log;
use super::used_files::files;
use crate::table::snapshot::Snapshot;
use crate::table::store::{ManifestFile, Store, manifest, named_versions};
use crate::{Error, Result};

/// A commit that was sent to the store, whatever the reply.
pub(super) struct Sent {
    pub id: String,
    /// The version that it makes.
    pub snapshot: std::sync::Arc<Snapshot>,
    /// The data files that it wrote.
    pub new_files: Vec<object_store::path::Path>,
}

#[derive(PartialEq)]
pub(super) enum Outcome {
    Committed,
    /// Another writer's commit has the number.
    Refused,
    /// The number was free only because a clean-up had removed another writer's version.
    Orphaned,
}

impl Sent {
    pub fn version(&self) -> u64 {
        self.snapshot.manifest().version
    }

    /// `latest` has at least this commit's number.
    pub async fn outcome(&self, store: &Store, latest: &Snapshot) -> Result<Outcome> {
        let version = self.version();
        let mut descends = log::descends_from(latest.manifest(), version, &self.id);
        if descends.is_none() {
            descends = self.ask_next_version(store).await?;
        }
        let uses_our_files = || {
            let used = files(store, latest.manifest());
            self.new_files.iter().any(|file| used.contains(file))
        };
        if descends == Some(true) || uses_our_files() {
            return Ok(Outcome::Committed);
        }
        match store.read(&self.snapshot.file.location.path).await? {
            Some(content) if content != self.snapshot.file.content => Ok(Outcome::Refused),
            // If it is gone, another program's clean-up may have taken its files with it.
            _ if descends == Some(false) => Ok(Outcome::Orphaned),
            // Had it been a version, a clean-up would have removed it before the next ones.
            Some(_) if !named_versions(store).await?.contains(&version) => Ok(Outcome::Orphaned),
            _ => Err(Error::Storage(format!(
                "table '{}': a clean-up has removed the versions after {version}",
                store.location
            ))),
        }
    }

    /// The log of the first version after ours reaches furthest back.
    async fn ask_next_version(&self, store: &Store) -> Result<Option<bool>> {
        let version = self.version();
        for location in manifest::list(store).await? {
            if location.version > version
                && let Some(next) = ManifestFile::read(store, location).await?
            {
                return Ok(log::descends_from(&next.manifest, version, &self.id));
            }
        }
        Ok(None)
    }
}
