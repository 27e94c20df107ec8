//! The history of a table: listing versions, and reading an old one.

use chrono::{DateTime, SubsecRound, Utc};
use futures::{StreamExt, TryStreamExt, stream};
use lance_table::io::commit::ManifestLocation;

use crate::table::commit;
use crate::table::handle::Table;
use crate::table::snapshot::Snapshot;
use crate::table::store::{Location, ManifestFile, Store, manifest};
use crate::{Error, Result};

/// One version of a table.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct VersionInfo {
    /// Its number.
    pub version: u64,
    /// When it was committed, to the millisecond, by the writer's clock.
    pub timestamp: DateTime<Utc>,
    /// `create`, `overwrite`, `append`, `replace`, `delete`, `widen`, `set_attrs`,
    /// `drop_variables`, `reserve`, `compact` or `restore`; `other` if another program made it.
    pub operation: String,
    /// The number of datasets in it.
    pub datasets: u64,
}

impl VersionInfo {
    /// `None` if a clean-up has just removed it.
    async fn read(store: &Store, location: ManifestLocation) -> Result<Option<Self>> {
        let Some(ManifestFile { manifest, .. }) = ManifestFile::read(store, location).await? else {
            return Ok(None);
        };
        let rows = manifest
            .fragments
            .iter()
            .filter_map(|fragment| fragment.num_rows());
        let operation = commit::own_entry(&manifest).map_or("other", |entry| entry.operation);
        Ok(Some(Self {
            version: manifest.version,
            timestamp: manifest.timestamp().trunc_subsecs(3),
            operation: operation.into(),
            datasets: rows.sum::<usize>() as u64,
        }))
    }
}

impl Table {
    /// Opens one version, read-only. This works even if the latest version is damaged.
    pub async fn open_version(location: impl Into<Location>, version: u64) -> Result<Self> {
        let location = location.into();
        Self::version_in(&Store::connect(&location).await?, &location, version).await
    }

    /// Another version of this table, read-only.
    pub async fn checkout(&self, version: u64) -> Result<Self> {
        Self::version_in(self.store(), self.location(), version).await
    }

    async fn version_in(store: &Store, location: &Location, version: u64) -> Result<Self> {
        if let Some(snapshot) = Snapshot::at(store, version).await? {
            return Ok(Self::new(store, location, snapshot, true));
        }
        let latest = Self::latest_in(store, location).await?.version();
        let cause = match (1..latest).contains(&version) {
            true => "a clean-up has removed it".into(),
            false => format!("the latest is {latest}"),
        };
        Err(Error::InvalidArgument(format!(
            "table '{location}' has no version {version}: {cause}"
        )))
    }

    /// The version that was the latest at `time`, read-only.
    ///
    /// It is found by bisection. Where the clocks of writers disagree, it is some version from
    /// `time` or before whose successor is from later.
    pub async fn as_of(&self, time: DateTime<Utc>) -> Result<Self> {
        let store = self.store();
        let locations = manifest::list(store).await?;
        let (mut left, mut found, mut oldest) = (locations.as_slice(), None, time);
        while let (before, [middle, after @ ..]) = left.split_at(left.len() / 2) {
            match VersionInfo::read(store, middle.clone()).await? {
                Some(info) if info.timestamp > time => (left, oldest) = (before, info.timestamp),
                Some(info) => (left, found) = (after, Some(info.version)),
                // A clean-up is at work, from the oldest version up.
                None => (left, found) = (after, None),
            }
        }
        match found {
            Some(version) => self.checkout(version).await,
            None => Err(Error::InvalidArgument(format!(
                "table '{}' has no version from {time} or before; its oldest is from {oldest}",
                self.location(),
            ))),
        }
    }

    /// All versions that exist now, oldest first.
    pub async fn versions(&self) -> Result<Vec<VersionInfo>> {
        let store = self.store();
        let reads = stream::iter(manifest::list(store).await?);
        let reads = reads.map(|location| VersionInfo::read(store, location));
        let found: Vec<_> = reads.buffered(16).try_collect().await?;
        Ok(found.into_iter().flatten().collect())
    }
}
