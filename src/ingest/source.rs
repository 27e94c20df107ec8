//! The state of a file, which tells a later run whether it has changed.

use std::fs::{self, Metadata};
use std::io;
use std::path::Path;
use std::time::UNIX_EPOCH;

use object_store::ObjectMeta;
use serde::{Deserialize, Serialize};

use crate::nd::convert::to_ascii;

/// What a table records with the rows of a file or Zarr store. In JSON it is a list.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Source {
    /// Resolved, or a URI.
    pub path: String,
    pub size: u64,
    /// In nanoseconds since 1970.
    pub modified: i128,
    /// The two options that decide which dataset the file gives, and under which key.
    #[serde(default)]
    pub group: Option<String>,
    #[serde(default)]
    pub key_attribute: Option<String>,
    /// The entity tag of an object.
    #[serde(default)]
    pub tag: Option<String>,
    /// The name in the zip archive, of which the other fields tell.
    #[serde(default)]
    pub member: Option<String>,
}

pub(super) fn is_uri(path: &str) -> bool {
    !Path::new(path).is_absolute() && path.contains("://")
}

impl Source {
    /// `metadata` is that of the resolved `path`. A folder counts with all that is in it.
    pub fn on_disk(path: String, metadata: &Metadata) -> io::Result<Self> {
        let mut source = Self {
            modified: i128::MIN,
            ..Self::default()
        };
        source.add(metadata)?;
        if metadata.is_dir() {
            source.add_contents(Path::new(&path))?;
        } else if !metadata.is_file() {
            return Err(io::Error::other("it is a pipe or a device"));
        }
        Ok(Self { path, ..source })
    }

    fn add(&mut self, metadata: &Metadata) -> io::Result<()> {
        let modified = match metadata.modified()?.duration_since(UNIX_EPOCH) {
            Ok(after) => after.as_nanos() as i128,
            Err(before) => -(before.duration().as_nanos() as i128),
        };
        self.size += metadata.len();
        self.modified = self.modified.max(modified);
        Ok(())
    }

    fn add_contents(&mut self, folder: &Path) -> io::Result<()> {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            self.add(&fs::metadata(entry.path())?)?;
            if entry.file_type()?.is_dir() {
                self.add_contents(&entry.path())?;
            }
        }
        Ok(())
    }

    /// An object in the store at `root`.
    pub fn of_object(root: &str, object: &ObjectMeta) -> Self {
        Self {
            path: format!("{root}/{}", object.location),
            size: object.size,
            modified: i128::from(object.last_modified.timestamp_micros()) * 1000,
            // Some stores quote a tag in one kind of reply and not in another.
            tag: (object.e_tag.as_deref()).map(|tag| tag.trim_matches('"').into()),
            ..Self::default()
        }
    }

    /// The path, with the member as if its archive were a folder.
    pub fn full_path(&self) -> String {
        self.member.as_ref().map_or(self.path.clone(), |member| {
            format!("{}/{member}", self.path)
        })
    }

    pub fn from_json(json: &str) -> Option<Self> {
        serde_json::from_str(json).ok()
    }

    pub fn to_json(&self) -> String {
        let (path, size, modified) = (&self.path, self.size, self.modified);
        match (&self.group, &self.key_attribute, &self.tag) {
            (group, key, tag) if self.member.is_some() => {
                to_ascii(&(path, size, modified, group, key, tag, &self.member))
            }
            (None, None, None) => to_ascii(&(path, size, modified)),
            (group, key, None) => to_ascii(&(path, size, modified, group, key)),
            (group, key, tag) => to_ascii(&(path, size, modified, group, key, tag)),
        }
    }

    /// Whether the file has the same bytes. A tag outlasts an upload of the same ones.
    pub fn is_same_file(&self, other: &Self) -> bool {
        let tags = self.tag.as_ref().zip(other.tag.as_ref());
        (self.path == other.path && self.size == other.size)
            && tags.map_or(self.modified == other.modified, |(one, other)| one == other)
    }

    /// Whether it also gives the same dataset under the same key.
    pub fn is_same(&self, other: &Self) -> bool {
        self.is_same_file(other)
            && (&self.group, &self.key_attribute, &self.member)
                == (&other.group, &other.key_attribute, &other.member)
    }
}
