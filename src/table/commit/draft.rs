//! Builds the manifest of the next version.

use std::time::{SystemTime, UNIX_EPOCH};

use lance_io::traits::WriteExt;
use lance_table::feature_flags::{apply_feature_flags, ensure_can_write_manifest};
use lance_table::format::{
    DataStorageFormat, MAGIC, MAJOR_VERSION, MINOR_VERSION, Manifest, ManifestBuildConfig, pb,
};
use lance_table::io::commit::{ManifestLocation, ManifestNamingScheme};
use lance_table::io::manifest::write_manifest;
use lance_table::transaction::{Operation, Transaction};

use super::change::Planned;
use super::log;
use crate::table::snapshot::Snapshot;
use crate::table::store::{
    CHECKED_KEY, FILE_VERSION, MANIFEST_HEADER_BYTES, MANIFESTS, ManifestFile, MemoryWriter, Store,
    with_manifest_header,
};
use crate::{Error, Result};

/// The version after `previous`, which is not yet visible.
pub(super) async fn draft(
    store: &Store,
    previous: Option<&Snapshot>,
    planned: Planned,
    operation: &str,
    id: &str,
) -> Result<Snapshot> {
    let overwrites = matches!(planned.operation, Operation::Overwrite { .. });
    let before = previous.map(Snapshot::manifest);
    if let Some(before) = before {
        check_writable(before, overwrites).map_err(|error| {
            Error::InvalidTable(format!(
                "table '{}' cannot be changed: {error}",
                store.location
            ))
        })?;
    }
    // The new checksum must not vouch for what was lost from the manifest that it builds on.
    let base = (planned.restored.as_deref()).or(previous.filter(|_| !overwrites));
    if let Some(base) = base.filter(|base| !base.file.is_from_later_lance()) {
        base.file.check_understood(store)?;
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
    let built = match (planned.restored, previous) {
        (Some(old), Some(previous)) => {
            let (memory, version) = (old.file.in_memory().await?, old.manifest().version);
            let (base, latest) = (&store.base, previous.manifest());
            Transaction::restore_old_manifest(
                &memory, &MANIFESTS, base, version, &config, "", latest,
            )
            .await
        }
        (_, Some(previous)) => {
            transaction.build_manifest(before, previous.file.indexes().await?, "", &config)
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
    let version = manifest.version.to_string();
    manifest.table_metadata.insert(CHECKED_KEY.into(), version);

    let mut body = MemoryWriter::starting_at(MANIFEST_HEADER_BYTES);
    let indices = (!indices.is_empty()).then_some(indices);
    let transaction = Some(pb::Transaction::try_from(&transaction)?.into());
    let start = write_manifest(&mut body, &mut manifest, indices, transaction).await?;
    (body.write_magics(start, MAJOR_VERSION, MINOR_VERSION, MAGIC)).await?;
    let content = with_manifest_header(&body.take());

    let naming_scheme = previous.map_or(ManifestNamingScheme::V2, |previous| {
        previous.file.location.naming_scheme
    });
    let location = ManifestLocation {
        version: manifest.version,
        path: naming_scheme.manifest_path(&store.base, manifest.version),
        size: Some(content.len() as u64),
        naming_scheme,
        e_tag: None,
        identity: None,
    };
    // A version that we could not open again must never be published.
    Snapshot::new(
        store,
        ManifestFile {
            manifest,
            location,
            content,
        },
    )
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
