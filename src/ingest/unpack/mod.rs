//! Files in gzip, bzip2 and zip.

mod archive;
mod content;
mod stream;

pub(super) use archive::{Archives, Members};
pub(super) use content::{Content, Unpacked};
pub(super) use stream::decompressed;
