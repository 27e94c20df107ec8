//! The files that a version uses.

use std::collections::HashSet;

use lance_table::format::Manifest;
use lance_table::io::deletion::deletion_file_path;
use object_store::path::Path;

use crate::Result;
use crate::table::store::{ManifestFile, Store};

/// The data files and deletion files that a version uses.
pub(crate) fn files(store: &Store, manifest: &Manifest) -> HashSet<Path> {
    let mut paths = HashSet::new();
    for fragment in manifest.fragments.iter() {
        paths.extend(
            fragment
                .files
                .iter()
                .map(|file| store.data_file(&file.path)),
        );
        let deletions = fragment.deletion_file.iter();
        paths.extend(deletions.map(|file| deletion_file_path(&store.base, fragment.id, file)));
    }
    paths
}

/// The same with what other programs add: a transaction's file, and the folder of each index.
pub(crate) async fn files_and_indexes(store: &Store, file: &ManifestFile) -> Result<HashSet<Path>> {
    let mut paths = files(store, &file.manifest);
    let transaction = file.manifest.transaction_file.as_deref();
    paths.extend(transaction.map(|name| store.inside("_transactions").join(name)));
    let indexes = file.indexes().await?.into_iter();
    paths.extend(indexes.map(|index| store.inside("_indices").join(index.uuid.to_string())));
    Ok(paths)
}
