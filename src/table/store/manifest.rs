//! Finds and reads the manifests of a table, and checks them as far as they allow.

use std::panic::catch_unwind;

use bytes::Bytes;
use lance_file::version::ConcreteFileVersion;
use lance_io::object_store::ObjectStore;
use lance_table::format::{IndexMetadata, MAGIC, Manifest, WriterVersion, pb};
use lance_table::io::commit::{
    CommitHandler, ConditionalPutCommitHandler, ManifestLocation, ManifestNamingScheme,
};
use lance_table::io::manifest::read_manifest_indexes;
use prost::Message;

use super::checksum::{MANIFEST_MARK, is_manifest_intact};
use super::folder::Store;
use crate::{Error, Result};

/// Finds manifests. Every store that we accept lists and names them in this handler's way.
pub(crate) const MANIFESTS: ConditionalPutCommitHandler = ConditionalPutCommitHandler;

/// In the table's metadata: the last version that was given a checksum. Without it, a manifest
/// whose start was overwritten would pass for another program's.
pub(crate) const CHECKED_KEY: &str = "lance_nd:checked";

/// The position of the manifest's message, two version numbers and Lance's mark.
const FOOTER_BYTES: usize = 16;

/// A manifest, and the file that it came from.
pub(crate) struct ManifestFile {
    pub manifest: Manifest,
    pub location: ManifestLocation,
    pub content: Bytes,
}

/// The latest manifest, if there is a table.
pub(crate) async fn find_latest(store: &Store) -> Result<Option<ManifestLocation>> {
    let Some(folder) = store.on_disk(&store.base) else {
        let found = MANIFESTS.resolve_latest_location(&store.base, &store.objects);
        return match found.await {
            Ok(location) => Ok(Some(location)),
            Err(lance_core::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(store.error("list its versions", error)),
        };
    };
    // Lance would list on this thread, and take an older version for one that has just gone.
    let mut latest = match list(store).await {
        Err(_) if folder.is_file() => Err(Error::TableNotFound(format!(
            "no table exists at '{}': it is a file, and a table is a folder",
            store.location
        ))),
        all => all,
    }?
    .pop();
    if let Some(latest) = &mut latest {
        latest.e_tag = store.find(&latest.path).await?.and_then(|file| file.e_tag);
    }
    Ok(latest)
}

/// Where the manifest of `version` is, if it exists at all.
pub(crate) async fn find(store: &Store, version: u64) -> Result<ManifestLocation> {
    let objects = store.objects.inner.as_ref();
    let found = MANIFESTS.resolve_version_location(&store.base, version, objects);
    (found.await).map_err(|error| store.error(format_args!("find version {version}"), error))
}

/// All manifests, oldest first.
pub(crate) async fn list(store: &Store) -> Result<Vec<ManifestLocation>> {
    let folder = store.versions_folder();
    let locate = |name: String| {
        let naming_scheme = ManifestNamingScheme::detect_scheme(&name)?;
        Some(ManifestLocation {
            version: naming_scheme.parse_version(&name)?,
            path: folder.clone().join(name),
            size: None,
            naming_scheme,
            e_tag: None,
            identity: None,
        })
    };
    let names = store.names(&folder).await?.into_iter();
    let mut found: Vec<_> = names.filter_map(locate).collect();
    found.sort_by_key(|location| location.version);
    Ok(found)
}

impl ManifestFile {
    /// `None` if it does not exist: a clean-up may have removed it just now.
    pub async fn read(store: &Store, location: ManifestLocation) -> Result<Option<Self>> {
        let content = store.read(&location.path).await?;
        (content.map(|content| Self::parse(store, location, content))).transpose()
    }

    pub fn parse(store: &Store, mut location: ManifestLocation, content: Bytes) -> Result<Self> {
        location.size = Some(content.len() as u64);
        match decode(&content, location.version) {
            Ok(manifest) => Ok(Self {
                manifest,
                location,
                content,
            }),
            Err(cause) => Err(Error::Damaged(format!(
                "table '{}': the manifest {} of version {} is damaged ({cause}). Restore that \
                 file from a backup, or remove it to go on without that version",
                store.location,
                store.relative(&location.path),
                location.version
            ))),
        }
    }

    /// Other programs write none, nor did our first release.
    pub fn has_checksum(&self) -> bool {
        self.content.starts_with(MANIFEST_MARK)
    }

    /// Fails if it has no checksum, and a part that Lance skips as unknown. One flipped bit can
    /// make a fragment such a part.
    pub fn check_understood(&self, store: &Store) -> Result<()> {
        let is_whole = |message: &[u8]| {
            pb::Manifest::decode(message).is_ok_and(|known| known.encoded_len() == message.len())
        };
        if self.has_checksum() || message(&self.content).is_some_and(is_whole) {
            return Ok(());
        }
        Err(Error::InvalidTable(format!(
            "table '{}': the manifest {} has no checksum, and parts that this release does not \
             know, so nothing was changed. Restore a version that is known to be whole, or use the \
             program that wrote it",
            store.location,
            store.relative(&self.location.path)
        )))
    }

    /// Whether a later Lance than ours wrote it, which explains parts that we do not know.
    pub fn is_from_later_lance(&self) -> bool {
        let theirs = self.manifest.writer_version.as_ref();
        theirs.and_then(WriterVersion::lance_lib_version)
            > WriterVersion::default().lance_lib_version()
    }

    /// A store with just this file, so that Lance reads the bytes that were checked.
    pub async fn in_memory(&self) -> Result<ObjectStore> {
        let memory = ObjectStore::memory();
        memory.put(&self.location.path, &self.content).await?;
        Ok(memory)
    }

    /// The indexes that other programs have built.
    pub async fn indexes(&self) -> Result<Vec<IndexMetadata>> {
        if self.manifest.index_section.is_none() {
            return Ok(Vec::new());
        }
        let memory = self.in_memory().await?;
        Ok(read_manifest_indexes(&memory, &self.location, &self.manifest).await?)
    }
}

fn message(content: &[u8]) -> Option<&[u8]> {
    let (body, footer) = content.split_last_chunk::<FOOTER_BYTES>()?;
    let start = usize::try_from(u64::from_le_bytes(*footer.first_chunk()?)).ok()?;
    let (length, message) = body.get(start..)?.split_first_chunk()?;
    (footer.ends_with(MAGIC) && u32::from_le_bytes(*length) as usize == message.len())
        .then_some(message)
}

fn decode(content: &[u8], version: u64) -> Result<Manifest, String> {
    let is_intact = is_manifest_intact(content);
    if content.is_empty() {
        return Err("it is empty".into());
    } else if is_intact == Some(false) {
        return Err("its checksum is wrong".into());
    }
    let message = message(content).ok_or("it does not end as a manifest does")?;
    let message = pb::Manifest::decode(message).map_err(|error| error.to_string())?;
    let manifest = catch_unwind(|| Manifest::try_from(message).map_err(Error::from))
        .unwrap_or_else(|panic| Err(Error::from_panic(panic.as_ref())))
        .map_err(|error| error.to_string())?;
    // Lance's clone of a table keeps the number and the metadata, and leaves no room for a header.
    let had_checksum = manifest.table_metadata.get(CHECKED_KEY) == Some(&version.to_string())
        && ![manifest.index_section, manifest.transaction_section].contains(&Some(0));
    if had_checksum && is_intact.is_none() {
        Err("its checksum is gone".into())
    } else if manifest.version != version {
        Err(format!("it calls itself version {}", manifest.version))
    } else {
        Ok(manifest)
    }
}

/// The first version in which a struct can gain fields.
pub(crate) const FILE_VERSION: ConcreteFileVersion = ConcreteFileVersion::V2_2;
