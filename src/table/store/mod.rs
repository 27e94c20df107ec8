//! The files in the folder of a table, on a disk or in an object store.

mod checksum;
mod deletion_file;
mod disk;
mod folder;
mod in_memory;
mod litter;
mod location;
pub(crate) mod manifest;
mod refs;

#[cfg(test)]
pub(crate) use checksum::MANIFEST_MARK;
pub(crate) use checksum::{
    BlockChecksums, BlockHasher, FileChecksums, MANIFEST_HEADER_BYTES, Tail, file_name,
    with_manifest_header,
};
pub(crate) use deletion_file::{read_deletions, write_deletions};
#[cfg(feature = "netcdf")]
pub(crate) use folder::SCHEMES;
pub(crate) use folder::{Created, Store};
pub(crate) use in_memory::MemoryWriter;
pub(crate) use litter::Litter;
pub use location::Location;
pub(crate) use manifest::{CHECKED_KEY, FILE_VERSION, MANIFESTS, ManifestFile};
pub(crate) use refs::{named_versions, no_tag, read_tag, read_tags, tag_file, write_tag};
