//! The members of zip archives.

use std::collections::VecDeque;
use std::io::{self, BufReader, Read};
use std::sync::{Arc, Mutex, PoisonError};

use bzip2::bufread::BzDecoder;
use flate2::CrcReader;
use flate2::bufread::DeflateDecoder;
use serde::{Deserialize, Serialize};
use zip::{CompressionMethod, ZipArchive};

use super::stream::{BUFFER_BYTES, Stream, decompressed};
use crate::ingest::names::{Look, is_netcdf_name};
use crate::netcdf::Bytes;
use crate::{Error, Result};

/// Each has its list of members in memory, and some of its bytes.
const KEPT_OPEN: usize = 4;

/// What is in an archive.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Members {
    /// The NetCDF files, by name, with their sizes and their CRC-32.
    pub files: Vec<(String, u64, u32)>,
    /// What else looks like data.
    pub passed_over: Vec<String>,
}

#[derive(Clone)]
pub(super) struct Archive(ZipArchive<Stream>);

/// The archives that were opened last, by path, so that not every member has its list read.
#[derive(Clone, Default)]
pub struct Archives(Arc<Mutex<VecDeque<(String, Archive)>>>);

/// A member, and the sizes that it declares.
pub(super) struct Member<R> {
    pub content: R,
    pub packed: u64,
    pub size: u64,
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::Format(format!("the zip archive is truncated or damaged: {cause}"))
}

impl Archives {
    pub(super) fn open(
        &self,
        path: &str,
        bytes: impl FnOnce() -> Result<Bytes>,
    ) -> Result<Archive> {
        let open = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, archive)) = open().iter().find(|(own, _)| own == path) {
            return Ok(archive.clone());
        }
        let archive = Archive::new(bytes()?)?;
        let mut open = open();
        open.push_front((path.into(), archive.clone()));
        open.truncate(KEPT_OPEN);
        Ok(archive)
    }
}

impl Archive {
    pub fn new(bytes: Bytes) -> Result<Self> {
        ZipArchive::new(Stream::new(bytes))
            .map(Self)
            .map_err(damaged)
    }

    pub fn members(&mut self) -> Result<Members> {
        let is_hidden = |name: &str| {
            name.split('/')
                .any(|it| it.starts_with('.') && !it.trim_matches('.').is_empty())
        };
        let names = self.0.file_names().enumerate();
        let names = names.filter(|(_, name)| !name.ends_with('/') && !is_hidden(name));
        let mut names: Vec<_> = names
            .map(|(index, name)| (name.to_owned(), index))
            .collect();
        names.sort();
        let mut members = Members::default();
        for (name, index) in names {
            let look = match is_netcdf_name(&name) {
                true => Look::Netcdf,
                false => (self.member(&name)).map_or(Look::OtherData, |it| {
                    Look::of(&name, decompressed(it.content))
                }),
            };
            match look {
                Look::Netcdf => {
                    let entry = self.0.by_index_raw(index).map_err(damaged)?;
                    members.files.push((name, entry.size(), entry.crc32()));
                }
                Look::Zip | Look::OtherData => members.passed_over.push(name),
                Look::NoData => {}
            }
        }
        Ok(members)
    }

    pub fn member(&mut self, name: &str) -> Result<Member<impl Read + use<'_>>> {
        let index = self
            .0
            .index_for_name(name)
            .ok_or_else(|| damaged("the member is gone"))?;
        let raw = self.0.by_index_raw(index).map_err(damaged)?;
        let (packed, size, checksum) = (raw.compressed_size(), raw.size(), raw.crc32());
        let method = (!raw.encrypted()).then(|| raw.compression());
        let raw = BufReader::with_capacity(BUFFER_BYTES.min(packed as usize), raw);
        let content: Box<dyn Read> = match method {
            Some(CompressionMethod::STORE) => Box::new(raw),
            Some(CompressionMethod::DEFLATE) => Box::new(DeflateDecoder::new(raw)),
            Some(CompressionMethod::BZIP2) => Box::new(BzDecoder::new(raw)),
            _ => {
                return Err(Error::InvalidArgument(
                    "the member is encrypted, or compressed with neither deflate nor bzip2; unzip it first".into(),
                ));
            }
        };
        Ok(Member {
            content: Checked(CrcReader::new(content), checksum),
            packed,
            size,
        })
    }
}

/// Fails at its end if the bytes do not have this checksum.
struct Checked<R>(CrcReader<R>, u32);

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if !buffer.is_empty() && self.0.crc().sum() != self.1 => {
                Err(io::Error::other("wrong checksum"))
            }
            length => Ok(length),
        }
    }
}
