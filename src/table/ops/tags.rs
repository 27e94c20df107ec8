//! Names for versions, which a clean-up keeps.
//!
//! A clean-up *announces* the versions that it is about to remove, and then reads the tags again.
//! A tag is written, and then looks for announcements. Whichever of the two is later sees the other.

use std::collections::BTreeMap;

use crate::error::a_few;
use crate::table::handle::Table;
use crate::table::store::{
    Litter, Location, Store, no_tag, read_tag, read_tags, tag_file, write_tag,
};
use crate::{Error, Result};

/// One that a crash has left is a temporary file like any other, and goes after seven days.
const ANNOUNCEMENT_PREFIX: &str = ".tmp-cleanup-";

impl Table {
    /// Gives this version a name, and keeps it from clean-ups. It makes no version, and fails if
    /// another version has that name.
    pub async fn tag(&self, tag: &str) -> Result<()> {
        let (store, version) = (self.store(), self.version());
        // Lance allows other letters, and then cannot list its tags.
        let file = tag_file(store, tag)
            .and_then(|it| tag.is_ascii().then_some(it).ok_or_else(|| no_tag(tag)))?;
        let is_new = write_tag(store, &file, version, self.snapshot.file.content.len()).await?;
        if !is_new {
            let holder = match read_tag(store, &file).await? {
                Some(own) if own == version => None,
                Some(other) => Some(format!("version {other}")),
                None => Some("another version".into()),
            };
            if let Some(holder) = holder {
                return Err(Error::InvalidArgument(format!(
                    "{holder} of table '{}' has the tag '{tag}'; remove that first, or choose \
                     another name",
                    self.location()
                )));
            }
        }
        store.touch();
        let Some(cause) = self.why_it_goes().await? else {
            return Ok(());
        };
        if is_new {
            store.remove(&file).await?;
        }
        Err(Error::InvalidArgument(format!(
            "version {version} of table '{}' cannot be tagged: {cause}",
            self.location()
        )))
    }

    async fn why_it_goes(&self) -> Result<Option<String>> {
        let (store, version) = (self.store(), self.version().to_string());
        for name in store.names(&store.versions_folder()).await? {
            if name.starts_with(ANNOUNCEMENT_PREFIX)
                && let Some(versions) = store.read(&store.versions_folder().join(&*name)).await?
                && (String::from_utf8_lossy(&versions).lines()).any(|it| it == version)
            {
                return Ok(Some(format!(
                    "a clean-up is removing it. If none is running, delete _versions/{name}"
                )));
            }
        }
        let file = &self.snapshot.file;
        let is_there = store.read(&file.location.path).await?.as_ref() == Some(&file.content);
        Ok((!is_there).then(|| "a clean-up has removed it".into()))
    }

    /// Removes a tag, and returns its version.
    pub async fn untag(&self, tag: &str) -> Result<u64> {
        let store = self.store();
        let version = tagged_version(store, self.location(), tag).await?;
        store.remove(&tag_file(store, tag)?).await?;
        store.sync(&store.inside("_refs/tags")).await?;
        Ok(version)
    }

    /// The version of each tag that exists now.
    pub async fn tags(&self) -> Result<BTreeMap<String, u64>> {
        read_tags(self.store()).await
    }

    /// The version that has this tag, read-only.
    pub async fn checkout_tag(&self, tag: &str) -> Result<Self> {
        let version = tagged_version(self.store(), self.location(), tag).await?;
        self.checkout(version).await
    }

    /// The same, even if the latest version is damaged.
    pub(crate) async fn open_tag(location: Location, tag: &str) -> Result<Self> {
        let version = tagged_version(&Store::connect(&location).await?, &location, tag).await?;
        Self::open_version(location, version).await
    }
}

async fn tagged_version(store: &Store, location: &Location, tag: &str) -> Result<u64> {
    if let Some(version) = read_tag(store, &tag_file(store, tag)?).await? {
        return Ok(version);
    }
    Table::latest_in(store, location).await?;
    let tags = read_tags(store).await?;
    let known = match tags.is_empty() {
        true => "none".into(),
        false => a_few(tags.keys().map(|it| format!("'{it}'"))),
    };
    Err(Error::InvalidArgument(format!(
        "table '{location}' has no tag '{tag}'; it has {known}"
    )))
}

/// The announcement lasts as long as `litter`.
pub(super) async fn announce_removal(
    store: &Store,
    versions: impl Iterator<Item = u64>,
    litter: &Litter,
) -> Result<()> {
    let name = format!("{ANNOUNCEMENT_PREFIX}{}", uuid::Uuid::new_v4().simple());
    let path = store.versions_folder().join(name);
    litter.add(path.clone());
    let lines = Vec::from_iter(versions.map(|it| it.to_string())).join("\n");
    store.put_new(&path, lines.into()).await.map(drop)
}
