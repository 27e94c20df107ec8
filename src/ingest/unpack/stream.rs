//! The bytes of a file as a stream, and the stream inside it.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use bzip2::bufread::MultiBzDecoder;
use flate2::bufread::MultiGzDecoder;

use crate::netcdf::Bytes;

pub(super) const BUFFER_BYTES: usize = 256 << 10;

#[derive(Clone)]
pub(super) struct Stream {
    bytes: Bytes,
    position: u64,
}

impl Stream {
    pub fn new(bytes: Bytes) -> Self {
        Self { bytes, position: 0 }
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let start = self.position.min(self.bytes.len());
        let length = (self.bytes.len() - start).min(buffer.len() as u64) as usize;
        let part = self
            .bytes
            .read_range(start, length)
            .map_err(io::Error::other)?;
        buffer[..length].copy_from_slice(&part);
        self.position += length as u64;
        Ok(length)
    }
}

impl Seek for Stream {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.bytes.len().checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

pub(super) fn is_compressed(start: &[u8]) -> bool {
    matches!(start, [0x1f, 0x8b, ..] | [b'B', b'Z', b'h', ..])
}

/// What gzip or bzip2 holds in `stream`, or else that itself.
pub fn decompressed<'a>(stream: impl Read + 'a) -> Box<dyn Read + 'a> {
    let mut stream = BufReader::new(stream);
    // An error shows again at the first read.
    let start = stream.fill_buf().unwrap_or_default();
    match start.first().filter(|_| is_compressed(start)) {
        Some(b'B') => Box::new(MultiBzDecoder::new(stream)),
        Some(_) => Box::new(MultiGzDecoder::new(stream)),
        None => Box::new(stream),
    }
}
