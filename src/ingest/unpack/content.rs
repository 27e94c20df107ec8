//! The bytes of a file without any packing, in memory or in a temporary file.

use std::io::{self, BufReader, Read, Write};
use std::path::Path;
use std::sync::Arc;

use datafusion::common::human_readable_size;
use hdf5_reader::{BytesStorage, FileStorage};
use tempfile::{NamedTempFile, TempPath};

use super::archive::{Archive, Archives, Members};
use super::stream::{BUFFER_BYTES, Stream, decompressed, is_compressed};
use crate::ingest::names::{is_zip, unpacked_name};
use crate::netcdf::Bytes;
use crate::{Error, Result};

/// More than this goes to a temporary file.
const MEMORY_BYTES: u64 = 16 << 20;
/// A file may unpack to this, or to so many times its size if that is more.
const MODEST_BYTES: u64 = 1 << 30;
const MOST_GROWTH: u64 = 100;

/// What a file turns out to be.
pub enum Unpacked {
    File(Content),
    Archive(Members),
}

pub struct Content {
    pub bytes: Bytes,
    /// Whether they are other than those at the file's path.
    pub is_unpacked: bool,
    /// A file that has them.
    pub copy: Option<TempPath>,
}

impl Unpacked {
    /// Of the file with this name and these bytes.
    pub fn of(name: &str, bytes: Bytes) -> Result<Self> {
        let mut start = Vec::new();
        let mut stream = Stream::new(bytes.clone());
        let read = stream.clone().take(4).read_to_end(&mut start);
        read.map_err(|error| Error::Storage(format!("cannot read the file: {error}")))?;
        if is_zip(&start) {
            return Archive::new(bytes)?.members().map(Self::Archive);
        }
        Ok(Self::File(match is_compressed(&start) {
            true => Content::unpack(
                name,
                BufReader::with_capacity(BUFFER_BYTES, &mut stream),
                bytes.len(),
            )?,
            false => Content::plain(bytes),
        }))
    }
}

impl Content {
    pub fn plain(bytes: Bytes) -> Self {
        Self {
            bytes,
            is_unpacked: false,
            copy: None,
        }
    }

    /// What an earlier task has left at `path`.
    pub fn of_copy(path: &Path) -> Result<Self> {
        Ok(Self::plain(Arc::new(
            FileStorage::open(path).map_err(no_room)?,
        )))
    }

    /// The `member` of the archive at `path`, which has these `bytes`.
    pub fn of_member(
        archives: &Archives,
        path: &str,
        member: &str,
        bytes: impl FnOnce() -> Result<Bytes>,
    ) -> Result<Self> {
        let mut archive = archives.open(path, bytes)?;
        let found = archive.member(member)?;
        check_growth(found.size, found.packed)?;
        Self::unpack(member, found.content, found.packed)
    }

    /// Reads `stream`, out of gzip or bzip2 if need be. It comes from `packed` bytes.
    fn unpack(name: &str, stream: impl Read, packed: u64) -> Result<Self> {
        let mut stream = decompressed(stream);
        let mut next = |block: &mut Vec<u8>| {
            block.clear();
            let length = (&mut stream).take(MEMORY_BYTES).read_to_end(block);
            length.map_err(|error| {
                Error::Format(format!(
                    "the compressed file is truncated or damaged: {error}"
                ))
            })
        };
        let mut block = Vec::new();
        if (next(&mut block)? as u64) < MEMORY_BYTES {
            return Ok(Self {
                is_unpacked: true,
                ..Self::plain(Arc::new(BytesStorage::new(block)))
            });
        }
        let (mut file, mut size) = (temporary_file(name)?, 0);
        while !block.is_empty() {
            size += block.len() as u64;
            check_growth(size, packed)?;
            file.write_all(&block).map_err(no_room)?;
            next(&mut block)?;
        }
        let copy = file.into_temp_path();
        Ok(Self {
            bytes: Self::of_copy(&copy)?.bytes,
            is_unpacked: true,
            copy: Some(copy),
        })
    }

    /// Puts the bytes in a file, unless they are in one. `name` is that of their own.
    pub fn make_copy(&mut self, name: &str) -> Result<()> {
        if self.copy.is_none() {
            let mut file = temporary_file(name)?;
            let mut stream =
                BufReader::with_capacity(BUFFER_BYTES, Stream::new(self.bytes.clone()));
            io::copy(&mut stream, &mut file).map_err(no_room)?;
            self.copy = Some(file.into_temp_path());
        }
        Ok(())
    }
}

fn check_growth(size: u64, packed: u64) -> Result<()> {
    let limit = MODEST_BYTES.max(packed.saturating_mul(MOST_GROWTH));
    match size > limit {
        false => Ok(()),
        true => Err(Error::InvalidArgument(format!(
            "the file is too large to unpack: the limit is {}, which is 1 GiB or {MOST_GROWTH} times \
             its size; if you trust it, unpack it yourself",
            human_readable_size(limit as usize)
        ))),
    }
}

/// The suffix stays, since xarray chooses a backend by that.
fn temporary_file(name: &str) -> Result<NamedTempFile> {
    let extension = Path::new(unpacked_name(name))
        .extension()
        .unwrap_or_default();
    NamedTempFile::with_suffix(format!(".{}", extension.display())).map_err(no_room)
}

fn no_room(error: impl std::fmt::Display) -> Error {
    Error::Storage(format!("cannot make a temporary copy: {error}"))
}
