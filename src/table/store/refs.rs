//! Reads the tags and branches that other Lance programs have made.

use std::collections::HashSet;

use lance::dataset::refs::{
    BranchContents, TagContents, base_branches_contents_path, base_tags_path,
};
use object_store::ObjectMeta;
use object_store::path::Path;
use serde::de::DeserializeOwned;

use super::folder::Store;
use crate::Result;

/// The versions that have a tag, or from which a branch starts.
pub(crate) async fn named_versions(store: &Store) -> Result<HashSet<u64>> {
    let tags: Vec<TagContents> = read_all(store, base_tags_path(&store.base)).await?;
    let branches: Vec<BranchContents> =
        read_all(store, base_branches_contents_path(&store.base)).await?;
    let tags = tags.into_iter().map(|tag| (tag.branch, tag.version));
    let starts = (branches.into_iter()).map(|branch| (branch.parent_branch, branch.parent_version));
    let on_main = tags.chain(starts).filter(|(branch, _)| branch.is_none());
    Ok(on_main.map(|(_, version)| version).collect())
}

async fn read_all<T: DeserializeOwned>(store: &Store, folder: Path) -> Result<Vec<T>> {
    let mut all = Vec::new();
    for ObjectMeta { location, .. } in store.list(&folder).await? {
        if location.extension() == Some("json")
            && let Some(content) = store.read(&location).await?
        {
            let parsed = serde_json::from_slice(&content);
            all.push(parsed.map_err(|error| store.damaged(&location, error))?);
        }
    }
    Ok(all)
}
