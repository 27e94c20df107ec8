//! Lance's tags, and the branches that other programs have made.

use std::collections::{BTreeMap, HashSet};

use chrono::{SecondsFormat, Utc};
use object_store::ObjectMeta;
use object_store::path::Path;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::folder::Store;
use crate::{Error, Result};

/// It must fit into the name of a file.
const MAX_TAG_BYTES: usize = 200;

/// What we need of a tag's file.
#[derive(Deserialize)]
struct Tag {
    branch: Option<String>,
    version: u64,
}

/// What we need of a branch's file.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Branch {
    parent_branch: Option<String>,
    parent_version: u64,
}

fn refs_folder(store: &Store, kind: &str) -> Path {
    store.base.clone().join("_refs").join(kind)
}

/// The versions that have a tag, or from which a branch starts.
pub(crate) async fn named_versions(store: &Store) -> Result<HashSet<u64>> {
    let branches = read_all::<Branch>(store, refs_folder(store, "branches"));
    let on_main = (branches.await?.into_values()).filter(|it| it.parent_branch.is_none());
    let tagged = read_tags(store).await?.into_values();
    Ok(on_main.map(|it| it.parent_version).chain(tagged).collect())
}

/// The version of each tag, except those of branches.
pub(crate) async fn read_tags(store: &Store) -> Result<BTreeMap<String, u64>> {
    let tags = read_all::<Tag>(store, refs_folder(store, "tags")).await?;
    let on_main = tags.into_iter().filter(|(_, tag)| tag.branch.is_none());
    Ok(on_main.map(|(name, tag)| (name, tag.version)).collect())
}

/// The file of a tag with this name.
pub(crate) fn tag_file(store: &Store, tag: &str) -> Result<Path> {
    // Lance opens no tag with another name.
    let allowed = |it: char| it.is_alphanumeric() || "-_".contains(it);
    let is_word = |part: &str| !part.is_empty() && part.chars().all(allowed);
    let valid = tag.split('.').all(is_word) && !tag.ends_with(".lock");
    let path = refs_folder(store, "tags").join(format!("{tag}.json"));
    let stored = path.filename().and_then(|it| it.strip_suffix(".json"));
    let fits = stored.is_some_and(|it| it.len() <= MAX_TAG_BYTES);
    (valid && fits).then_some(path).ok_or_else(|| no_tag(tag))
}

pub(crate) fn no_tag(name: &str) -> Error {
    Error::InvalidArgument(format!(
        "{name:?} cannot be a tag: use up to 200 ASCII letters, digits, '-', '_' and single dots \
         between them, and do not end in '.lock'"
    ))
}

/// The version of the tag in `file`, unless there is none or it is a branch's.
pub(crate) async fn read_tag(store: &Store, file: &Path) -> Result<Option<u64>> {
    let tag = read::<Tag>(store, file).await?;
    Ok(tag.filter(|it| it.branch.is_none()).map(|it| it.version))
}

/// Makes a tag, unless it exists. Tells whether it did.
pub(crate) async fn write_tag(
    store: &Store,
    file: &Path,
    version: u64,
    manifest_size: usize,
) -> Result<bool> {
    let now = Utc::now().to_rfc3339_opts(SecondsFormat::AutoSi, true);
    let tag = serde_json::json!({
        "branch": null,
        "version": version,
        "createdAt": now,
        "updatedAt": now,
        "manifestSize": manifest_size,
        "metadata": {},
    });
    Ok(store.put_new(file, tag.to_string().into()).await?.is_some())
}

async fn read<T: DeserializeOwned>(store: &Store, file: &Path) -> Result<Option<T>> {
    let parsed = (store.read(file).await?).map(|content| serde_json::from_slice(&content));
    (parsed.transpose()).map_err(|error| store.damaged(file, error))
}

async fn read_all<T: DeserializeOwned>(store: &Store, folder: Path) -> Result<BTreeMap<String, T>> {
    let mut all = BTreeMap::new();
    for ObjectMeta { location, .. } in store.list(&folder).await? {
        if let Some(name) = location.filename().and_then(|it| it.strip_suffix(".json"))
            && let Some(content) = read(store, &location).await?
        {
            all.insert(percent_decode_str(name).decode_utf8_lossy().into(), content);
        }
    }
    Ok(all)
}
