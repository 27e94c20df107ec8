//! The ids and operations of the last commits, carried from manifest to manifest.
//!
//! With them a writer recognizes its own commit after a lost reply, even if a clean-up has
//! removed that version since.

use lance_table::format::Manifest;

use crate::table::snapshot::Snapshot;
use crate::{Error, Result};

/// In the manifest's table metadata: entries of `version:operation:id`, separated by spaces.
const KEY: &str = "lance_nd:commits";
const LENGTH: usize = 16;

pub(super) fn new_id() -> String {
    format!("{:016x}", uuid::Uuid::new_v4().as_u64_pair().1)
}

fn entries(manifest: &Manifest) -> impl Iterator<Item = &str> {
    let log = manifest.table_metadata.get(KEY);
    log.into_iter().flat_map(|log| log.split(' '))
}

/// The operation and the id of the commit that made `version`.
fn entry(manifest: &Manifest, version: u64) -> Option<(&str, &str)> {
    let prefix = format!("{version}:");
    entries(manifest).find_map(|entry| entry.strip_prefix(&prefix)?.split_once(':'))
}

/// The operation that made this manifest.
pub(crate) fn operation_of(manifest: &Manifest) -> &str {
    entry(manifest, manifest.version).map_or("other", |(operation, _)| operation)
}

pub(super) fn append(next: &mut Manifest, previous: Option<&Manifest>, operation: &str, id: &str) {
    let own = format!("{}:{operation}:{id}", next.version);
    let older = previous.into_iter().flat_map(entries);
    let log: Vec<_> = std::iter::once(own.as_str())
        .chain(older)
        .take(LENGTH)
        .collect();
    next.table_metadata.insert(KEY.into(), log.join(" "));
}

/// Whether commit `id` made the `version` from which `latest` descends.
pub(super) async fn took_effect(latest: Option<&Snapshot>, version: u64, id: &str) -> Result<bool> {
    let unknown = || Error::Storage(format!("version {version} cannot be found"));
    let latest = latest.ok_or_else(unknown)?;
    let is_ours = |manifest| entry(manifest, version).map(|(_, theirs)| theirs == id);
    if let Some(is_ours) = is_ours(&latest.manifest) {
        return Ok(is_ours);
    }
    let then = Snapshot::at(&latest.store, version)
        .await?
        .ok_or_else(unknown)?;
    Ok(entry(&then.manifest, version).is_some_and(|(_, theirs)| theirs == id))
}
