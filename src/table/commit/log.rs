//! The ids and operations of the last commits, carried from manifest to manifest.
//!
//! A manifest does not prove its own commit: a slow writer can publish one under a number that a
//! clean-up has freed, and no version descends from such an *orphan*. The log of a later manifest
//! does prove it, since writers build only on the latest.

use lance_table::format::Manifest;

/// In the manifest's table metadata: entries of `version:operation:id`, separated by spaces.
const KEY: &str = "lance_nd:commits";
const LENGTH: usize = 16;

pub(super) fn new_id() -> String {
    format!("{:016x}", uuid::Uuid::new_v4().as_u64_pair().1)
}

/// One of our commits. Other programs add no entries, and keep ours.
#[derive(Clone, Copy)]
pub(crate) struct Entry<'a> {
    pub version: u64,
    pub operation: &'a str,
    pub id: &'a str,
}

fn texts(manifest: &Manifest) -> impl Iterator<Item = &str> {
    let log = manifest.table_metadata.get(KEY);
    log.into_iter().flat_map(|log| log.split(' '))
}

/// Newest first.
pub(crate) fn entries(manifest: &Manifest) -> impl Iterator<Item = Entry<'_>> {
    texts(manifest).filter_map(|text| {
        let mut parts = text.splitn(3, ':');
        Some(Entry {
            version: parts.next()?.parse().ok()?,
            operation: parts.next()?,
            id: parts.next()?,
        })
    })
}

/// The commit that made this manifest, unless another program did.
pub(crate) fn own_entry(manifest: &Manifest) -> Option<Entry<'_>> {
    entries(manifest).find(|entry| entry.version == manifest.version)
}

pub(super) fn append(next: &mut Manifest, previous: Option<&Manifest>, operation: &str, id: &str) {
    let own = format!("{}:{operation}:{id}", next.version);
    let older = previous.into_iter().flat_map(texts);
    let log: Vec<_> = std::iter::once(own.as_str())
        .chain(older)
        .take(LENGTH)
        .collect();
    next.table_metadata.insert(KEY.into(), log.join(" "));
}

/// Whether `later` descends from commit `id` of `version`. `None` if its log does not reach so far.
pub(super) fn descends_from(later: &Manifest, version: u64, id: &str) -> Option<bool> {
    match entries(later).find(|entry| entry.version <= version) {
        Some(entry) => Some(entry.version == version && entry.id == id),
        None => (texts(later).count() < LENGTH).then_some(false),
    }
}
