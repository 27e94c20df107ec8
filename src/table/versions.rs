//! The history of a table: listing versions, reading an old one, and going back to it.

use async_trait::async_trait;
use chrono::{DateTime, SubsecRound, Utc};
use futures::{StreamExt, TryStreamExt, stream};
use lance_table::format::Manifest;
use lance_table::io::commit::CommitHandler;
use lance_table::transaction::Operation;

use super::commit::{self, Change, Planned};
use super::reader::damaged;
use super::snapshot::{MANIFESTS, Snapshot, manifest_at};
use super::store::{Litter, Store};
use super::{Location, Table};
use crate::{Error, Result};

/// One version of a table.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct VersionInfo {
    /// Its number.
    pub version: u64,
    /// When it was committed, to the millisecond, by the writer's clock.
    pub timestamp: DateTime<Utc>,
    /// `create`, `overwrite`, `append`, `replace`, `delete`, `widen`, `reserve`, `compact` or
    /// `restore`; `other` if another program made it.
    pub operation: String,
    /// The number of datasets in it.
    pub datasets: u64,
}

impl VersionInfo {
    fn of(manifest: Manifest) -> Self {
        let rows = manifest
            .fragments
            .iter()
            .filter_map(|fragment| fragment.num_rows());
        Self {
            version: manifest.version,
            timestamp: manifest.timestamp().trunc_subsecs(3),
            operation: commit::operation_of(&manifest).into(),
            datasets: rows.sum::<usize>() as u64,
        }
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
            return Ok(Self::new(location, snapshot, true));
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
    pub async fn as_of(&self, time: DateTime<Utc>) -> Result<Self> {
        let versions = self.versions().await?;
        match versions.iter().rfind(|info| info.timestamp <= time) {
            Some(info) => self.checkout(info.version).await,
            None => Err(Error::InvalidArgument(format!(
                "table '{}' has no version from {time} or before; its oldest is from {}",
                self.location(),
                versions.first().map_or(time, |info| info.timestamp)
            ))),
        }
    }

    /// All versions that exist now, oldest first.
    pub async fn versions(&self) -> Result<Vec<VersionInfo>> {
        let store = self.store();
        let files = MANIFESTS.list_manifest_locations(&store.base, &store.objects, false);
        let files = files.try_collect::<Vec<_>>().await;
        let files = files.map_err(|error| store.error("list its versions", error))?;
        let read = |file| async move {
            Result::<_>::Ok(manifest_at(store, &file).await?.map(VersionInfo::of))
        };
        let found: Vec<_> = stream::iter(files)
            .map(read)
            .buffer_unordered(16)
            .try_collect()
            .await?;
        let mut versions: Vec<_> = found.into_iter().flatten().collect();
        versions.sort_by_key(|info| info.version);
        Ok(versions)
    }

    /// Makes a new version with the contents of an earlier one.
    pub async fn restore(&mut self, version: u64) -> Result<()> {
        self.commit("restore", &mut Restore(version)).await
    }
}

struct Restore(u64);

#[async_trait]
impl Change for Restore {
    async fn plan(&mut self, latest: &Table, _: &Litter) -> Result<Option<Planned>> {
        let (old, store) = (latest.checkout(self.0).await?, latest.store());
        // A clean-up that was cut short leaves versions without their files.
        let files = commit::files(store, &old.snapshot.manifest);
        let check = |path| async move {
            let size = store.size(&path).await?;
            size.map(drop)
                .ok_or_else(|| damaged(store, &path, "it does not exist"))
        };
        stream::iter(files)
            .map(Ok)
            .try_for_each_concurrent(16, check)
            .await?;
        Ok(Some(Operation::Restore { version: self.0 }.into()))
    }
}
