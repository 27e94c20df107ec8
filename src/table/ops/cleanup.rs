//! Removes old versions, and the files that only they use.
//!
//! Manifests go first, oldest first, and files last. So a version that exists has its files, also
//! after a failure. A [`restore`] relies on that order, and so does a writer that
//! must tell its commit from an orphan.

use std::collections::HashSet;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use futures::{StreamExt, TryStreamExt, stream};
use lance_table::feature_flags::{ensure_can_read_manifest, ensure_can_write_manifest};
use lance_table::io::commit::ManifestLocation;
use object_store::ObjectMeta;
use object_store::path::Path;

use super::restore;
use super::tags::announce_removal;
use crate::table::commit;
use crate::table::handle::Table;
use crate::table::store::{Litter, ManifestFile, Store, manifest, named_versions};
use crate::{Error, Result};

/// How long a file that no version uses may still belong to a writer.
const WRITERS_TIME: TimeDelta = TimeDelta::days(7);

/// What a clean-up removed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CleanedUp {
    /// The size of the removed files.
    pub bytes_removed: u64,
    /// The number of removed versions.
    pub old_versions: u64,
}

impl Table {
    /// Removes the versions older than `older_than`, except the latest and tagged ones. Files
    /// that no version ever used go only after seven days, since a writer may be at work on them.
    ///
    /// It fails if a file cannot be removed. It removes nothing if a manifest is damaged, or if a
    /// version that would stay lacks a file.
    pub async fn cleanup_old_versions(&self, older_than: Duration) -> Result<CleanedUp> {
        self.check_writable()?;
        let latest = self.latest().await?;
        let now = Utc::now();
        let age = TimeDelta::from_std(older_than).ok();
        let cutoff = age.and_then(|age| now.checked_sub_signed(age));
        let mut cleanup = Cleanup {
            store: latest.store(),
            seen: HashSet::new(),
            kept: HashSet::new(),
            released: HashSet::new(),
            done: CleanedUp::default(),
        };
        let (expired, staying) = cleanup.survey(cutoff).await?;
        let files = cleanup.list_files().await?;
        cleanup.check_complete(staying, &files).await?;
        let announcement = Litter::new(latest.store());
        let removed = cleanup.remove_versions(expired, &announcement).await;
        announcement.clear().await;
        removed?;
        cleanup.spare_restored(latest.version()).await?;
        cleanup.remove_files(files, now - WRITERS_TIME).await?;
        Ok(cleanup.done)
    }
}

struct Cleanup<'a> {
    store: &'a Store,
    /// The versions that have been read.
    seen: HashSet<u64>,
    /// The files of the versions that stay. An index counts as its folder.
    kept: HashSet<Path>,
    /// The files of the versions that go. No writer is still to commit one of them.
    released: HashSet<Path>,
    done: CleanedUp,
}

/// A version that stays, and those of its data and deletion files that no later one has.
type Staying = (ManifestLocation, Vec<Path>);

impl Cleanup<'_> {
    /// Reads all manifests. Returns those that go, oldest first, and those that stay.
    async fn survey(
        &mut self,
        cutoff: Option<DateTime<Utc>>,
    ) -> Result<(Vec<ManifestLocation>, Vec<Staying>)> {
        let store = self.store;
        let named = named_versions(store).await?;
        let locations = manifest::list(store).await?;
        let latest = locations.last().map(|location| location.version);
        let read = |location| ManifestFile::read(store, location);
        let mut files = stream::iter(locations.into_iter().rev())
            .map(read)
            .buffered(8);
        let (mut expired, mut staying, mut proven) = (Vec::new(), Vec::new(), HashSet::new());
        let mut oldest_young = u64::MAX;
        while let Some(file) = files.try_next().await? {
            let Some(file) = file else { continue };
            let (manifest, version) = (&file.manifest, file.location.version);
            let is_old = cutoff.is_some_and(|cutoff| manifest.timestamp() <= cutoff);
            let is_needed = Some(version) == latest || named.contains(&version);
            // The writer of an orphan is about to commit its files again, and it may name others
            // that are long gone.
            let is_version = is_needed
                || commit::own_entry(manifest)
                    .is_none_or(|own| proven.contains(&(version, own.id.to_owned())));
            if is_old && !is_needed {
                if is_version {
                    let files = commit::files_and_indexes(store, &file).await?;
                    self.released.extend(files);
                }
                self.seen.insert(version);
                expired.push(file.location.clone());
            } else {
                if is_version {
                    let mut own = commit::files(store, manifest);
                    own.retain(|path| !self.kept.contains(path));
                    staying.push((file.location.clone(), own.into_iter().collect()));
                }
                if !is_needed {
                    oldest_young = version;
                }
                self.keep(&file).await?;
            }
            proven.extend(
                commit::entries(manifest).map(|entry| (entry.version, entry.id.to_owned())),
            );
        }
        expired.reverse();
        // Clocks may disagree. A version that outlives the next ones would pass for an orphan.
        for later in expired.split_off(expired.partition_point(|it| it.version < oldest_young)) {
            if let Some(file) = ManifestFile::read(store, later).await? {
                self.keep(&file).await?;
            }
        }
        Ok((expired, staying))
    }

    async fn keep(&mut self, file: &ManifestFile) -> Result<()> {
        let known = ensure_can_read_manifest(&file.manifest)
            .and_then(|()| ensure_can_write_manifest(&file.manifest));
        known.map_err(|error| self.store.error("clean up", error))?;
        file.check_understood(self.store)?;
        let files = commit::files_and_indexes(self.store, file).await?;
        self.kept.extend(files);
        self.seen.insert(file.location.version);
        Ok(())
    }

    /// The files of the kinds that Lance or we write, manifests aside.
    async fn list_files(&self) -> Result<Vec<ObjectMeta>> {
        let mut found = self.store.list(&self.store.inside("_indices")).await?;
        for (folder, suffixes) in [
            ("data", [".lance"].as_slice()),
            ("_deletions", &[".arrow", ".bin"]),
            ("_transactions", &[".txn"]),
            ("_versions", &[]),
        ] {
            let files = self.store.list(&self.store.inside(folder)).await?;
            found.extend(files.into_iter().filter(|file| {
                let name = file.location.filename().unwrap_or_default();
                name.starts_with(".tmp") || suffixes.iter().any(|suffix| name.ends_with(suffix))
            }));
        }
        Ok(found)
    }

    /// A name that leads nowhere may be a damaged one, and then its real file looks unused.
    async fn check_complete(&self, staying: Vec<Staying>, files: &[ObjectMeta]) -> Result<()> {
        let listed: HashSet<_> = files.iter().map(|file| &file.location).collect();
        for (manifest, used) in staying {
            let unlisted = used.into_iter().filter(|path| !listed.contains(path));
            // Another clean-up may have removed that version meanwhile.
            if let Err(error) = self.store.check_present(unlisted).await
                && self.store.find(&manifest.path).await?.is_some()
            {
                let name = self.store.relative(&manifest.path);
                let refusal = format!("nothing was cleaned up, because of the manifest {name}");
                return Err(error.about(refusal));
            }
        }
        Ok(())
    }

    async fn remove_versions(
        &mut self,
        expired: Vec<ManifestLocation>,
        announcement: &Litter,
    ) -> Result<()> {
        if expired.is_empty() {
            return Ok(());
        }
        announce_removal(
            self.store,
            expired.iter().map(|it| it.version),
            announcement,
        )
        .await?;
        let named = named_versions(self.store).await?;
        self.store.remove_version_hint().await?;
        for manifest in expired {
            if named.contains(&manifest.version) {
                if let Some(file) = ManifestFile::read(self.store, manifest).await? {
                    self.keep(&file).await?;
                }
            } else if self.store.remove(&manifest.path).await? {
                self.done.old_versions += 1;
                self.done.bytes_removed += manifest.size.unwrap_or_default();
            }
        }
        self.store.sync(&self.store.versions_folder()).await
    }

    /// Keeps the files of restores that are under way, and of all versions since the survey.
    /// The table is known to have reached the version `opened`.
    async fn spare_restored(&mut self, opened: u64) -> Result<()> {
        let store = self.store;
        let mut reached = self.seen.iter().copied().fold(opened, u64::max);
        for _ in 0..100 {
            // A pin goes only after its commit, so the manifests are listed after the pins are read.
            self.kept.extend(restore::pinned_files(store).await?);
            let mut latest = 0;
            for location in manifest::list(store).await? {
                latest = location.version;
                if !self.seen.contains(&latest)
                    && let Some(file) = ManifestFile::read(store, location).await?
                {
                    self.keep(&file).await?;
                }
            }
            // What another clean-up has removed unseen may have been pinned just before.
            let mut since = reached + 1..latest;
            if latest >= reached
                && since.all(|it| self.seen.contains(&it))
                && self.seen.contains(&latest)
            {
                return Ok(());
            }
            reached = reached.max(latest);
        }
        Err(Error::CommitConflict(format!(
            "table '{}': other clean-ups kept removing its new versions, so unused files stay",
            store.location
        )))
    }

    /// Removes as many as it can. `abandoned` is when a file of no version must have been written.
    async fn remove_files(
        &mut self,
        mut files: Vec<ObjectMeta>,
        abandoned: DateTime<Utc>,
    ) -> Result<()> {
        let (store, indexes) = (self.store, self.store.inside("_indices"));
        files.retain(|file| {
            let index = file.location.prefix_match(&indexes);
            let index = index.and_then(|mut parts| Some(indexes.clone().join(parts.next()?)));
            let path = index.as_ref().unwrap_or(&file.location);
            !self.kept.contains(path)
                && (self.released.contains(path) || file.last_modified < abandoned)
        });
        let remove = |file: ObjectMeta| async move {
            let removed = store.remove(&file.location).await?;
            Result::<_>::Ok(if removed { file.size } else { 0 })
        };
        let total = files.len();
        let outcomes = stream::iter(files).map(remove).buffer_unordered(16);
        let outcomes: Vec<_> = outcomes.collect().await;
        self.done.bytes_removed += outcomes.iter().flatten().sum::<u64>();
        let mut failures = outcomes.into_iter().filter_map(Result::err);
        let Some(first) = failures.next() else {
            return Ok(());
        };
        Err(first.about(format_args!(
            "{} of {total} unused files stay; a clean-up takes them once they are seven days old",
            1 + failures.count()
        )))
    }
}
