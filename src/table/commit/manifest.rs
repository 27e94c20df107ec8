//! Builds and publishes the manifest of the next version.

use std::collections::HashSet;
use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use lance_io::object_store::ObjectStore;
use lance_table::feature_flags::{apply_feature_flags, ensure_can_write_manifest};
use lance_table::format::{DataStorageFormat, Manifest, ManifestBuildConfig, pb};
use lance_table::io::commit::{
    ManifestLocation, ManifestNamingScheme, write_manifest_file_to_path, write_version_hint,
};
use lance_table::io::deletion::deletion_file_path;
use lance_table::io::manifest::read_manifest_indexes;
use lance_table::transaction::{Operation, Transaction};
use object_store::path::Path;

use super::{Planned, log};
use crate::table::snapshot::{MANIFESTS, Snapshot};
use crate::table::store::Store;
use crate::table::write::FILE_VERSION;
use crate::{Error, Result};

/// A manifest that is not yet visible.
pub(super) struct Draft {
    content: Bytes,
    snapshot: Snapshot,
}

impl Draft {
    pub async fn new(
        store: &Store,
        previous: Option<&Snapshot>,
        planned: Planned,
        operation: &str,
        id: &str,
    ) -> Result<Self> {
        let overwrites = matches!(planned.operation, Operation::Overwrite { .. });
        let before = previous.map(|snapshot| &snapshot.manifest);
        if let Some(before) = before {
            check_writable(before, overwrites).map_err(|error| {
                Error::InvalidTable(format!(
                    "table '{}' cannot be changed: {error}",
                    store.location
                ))
            })?;
        }
        let failed = |error| store.error("prepare the next version", error);
        let read_version = before.map_or(0, |manifest| manifest.version);
        let transaction = Transaction::new(read_version, planned.operation, None);
        let config = ManifestBuildConfig {
            auto_set_feature_flags: true,
            timestamp_nanos: now(),
            use_stable_row_ids: before.is_some_and(Manifest::uses_stable_row_ids),
            use_legacy_format: None,
            storage_format: overwrites.then(|| DataStorageFormat::new(FILE_VERSION)),
            disable_transaction_file: false,
            migration_next_row_id: None,
            activate_non_reusable_field_ids: false,
            spilled_row_lineage: Default::default(),
        };
        let built = match (&transaction.operation, previous) {
            (&Operation::Restore { version }, Some(Snapshot { manifest, .. })) => {
                let (objects, base) = (&store.objects, &store.base);
                Transaction::restore_old_manifest(
                    objects, &MANIFESTS, base, version, &config, "", manifest,
                )
                .await
            }
            (_, Some(Snapshot { manifest, file, .. })) => {
                let indices = read_manifest_indexes(&store.objects, file, manifest).await;
                indices.and_then(|indices| transaction.build_manifest(before, indices, "", &config))
            }
            (_, None) => transaction.build_manifest(None, Vec::new(), "", &config),
        };
        let (mut manifest, indices) = built.map_err(failed)?;
        manifest.version = read_version + 1;
        // The transaction goes inside the manifest, where other Lance writers look first.
        manifest.transaction_file = None;
        if let Some(schema) = planned.schema {
            manifest.schema = schema;
        }
        manifest.update_max_field_id();
        manifest.update_max_fragment_id();
        apply_feature_flags(&mut manifest, config.use_stable_row_ids, false).map_err(failed)?;
        log::append(&mut manifest, before, operation, id);

        let (memory, name) = (ObjectStore::memory(), Path::from("manifest"));
        let indices = (!indices.is_empty()).then_some(indices);
        let transaction = Some(pb::Transaction::try_from(&transaction)?.into());
        write_manifest_file_to_path(&memory, &mut manifest, indices, &name, transaction).await?;
        let content = memory.read_one_all(&name).await?;

        let naming_scheme = previous.map_or(ManifestNamingScheme::V2, |s| s.file.naming_scheme);
        let file = ManifestLocation {
            version: manifest.version,
            path: naming_scheme.manifest_path(&store.base, manifest.version),
            size: Some(content.len() as u64),
            naming_scheme,
            e_tag: None,
            identity: None,
        };
        // A version that we could not open again must never be published.
        let snapshot = Snapshot::new(store, manifest, file)?;
        Ok(Self { content, snapshot })
    }

    pub fn version(&self) -> u64 {
        self.snapshot.file.version
    }

    pub fn path(&self) -> &Path {
        &self.snapshot.file.path
    }

    /// The new version, or `None` if its number is taken.
    pub async fn publish(self, store: &Store) -> Result<Option<Snapshot>> {
        if !store.put_new(self.path(), self.content.clone()).await? {
            return Ok(None);
        }
        if store.on_disk(self.path()).is_none() {
            write_version_hint(&store.objects, &store.base, self.version()).await;
        }
        Ok(Some(self.snapshot))
    }
}

fn now() -> u128 {
    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    now.unwrap_or_default().as_nanos()
}

fn check_writable(manifest: &Manifest, overwrites: bool) -> Result<()> {
    ensure_can_write_manifest(manifest)?;
    let version = manifest.data_storage_format.lance_file_format();
    let cause = if manifest.uses_stable_row_ids() {
        "it uses stable row ids".into()
    } else if version != FILE_VERSION && !overwrites {
        format!("its Lance file version is {version}, and not {FILE_VERSION}")
    } else {
        return Ok(());
    };
    Err(Error::InvalidTable(cause))
}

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
