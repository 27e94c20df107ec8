//! Lance's tags, and the branches that other programs have made.

use std::collections::{BTreeMap, HashSet};

use chrono::Utc;
use lance::dataset::refs::{
    BranchContents, TagContents, base_branches_contents_path, base_tags_path, check_valid_tag,
    tag_path,
};
use object_store::ObjectMeta;
use object_store::path::Path;
use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;

use super::folder::Store;
use crate::{Error, Result};

/// It must fit into the name of a file.
const MAX_TAG_BYTES: usize = 200 + ".json".len();

/// The versions that have a tag, or from which a branch starts.
pub(crate) async fn named_versions(store: &Store) -> Result<HashSet<u64>> {
    let branches = read_all::<BranchContents>(store, base_branches_contents_path(&store.base));
    let on_main = (branches.await?.into_values()).filter(|it| it.parent_branch.is_none());
    let tagged = read_tags(store).await?.into_values();
    Ok(on_main.map(|it| it.parent_version).chain(tagged).collect())
}

/// The version of each tag, except those of branches.
pub(crate) async fn read_tags(store: &Store) -> Result<BTreeMap<String, u64>> {
    let tags = read_all::<TagContents>(store, base_tags_path(&store.base)).await?;
    let on_main = tags.into_iter().filter(|(_, tag)| tag.branch.is_none());
    Ok(on_main.map(|(name, tag)| (name, tag.version)).collect())
}

/// The file of a tag with this name.
pub(crate) fn tag_file(store: &Store, tag: &str) -> Result<Path> {
    let path = check_valid_tag(tag).map(|()| tag_path(&store.base, tag));
    let fits = |path: &Path| path.filename().is_some_and(|it| it.len() <= MAX_TAG_BYTES);
    path.ok().filter(fits).ok_or_else(|| no_tag(tag))
}

pub(crate) fn no_tag(name: &str) -> Error {
    Error::InvalidArgument(format!(
        "{name:?} cannot be a tag: use up to 200 ASCII letters, digits, '-', '_' and single dots \
         between them, and do not end in '.lock'"
    ))
}

/// The version of the tag in `file`, unless there is none or it is a branch's.
pub(crate) async fn read_tag(store: &Store, file: &Path) -> Result<Option<u64>> {
    let tag = read::<TagContents>(store, file).await?;
    Ok(tag.filter(|it| it.branch.is_none()).map(|it| it.version))
}

/// Makes a tag, unless it exists. Tells whether it did.
pub(crate) async fn write_tag(
    store: &Store,
    file: &Path,
    version: u64,
    manifest_size: usize,
) -> Result<bool> {
    let now = Some(Utc::now());
    let tag = TagContents {
        branch: None,
        version,
        created_at: now,
        updated_at: now,
        manifest_size,
        metadata: Default::default(),
    };
    let content = serde_json::json!(tag).to_string();
    Ok(store.put_new(file, content.into()).await?.is_some())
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
