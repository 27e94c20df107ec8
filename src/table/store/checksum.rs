//! The checksums of data files and manifests. `docs/format.md` defines where they are.

use std::ops::Range;

use bytes::Bytes;
use crc32fast::Hasher;

/// A read is widened to blocks of this size. It is that of a page of memory, and Lance's smallest
/// unit of values is about as large.
pub(crate) const BLOCK_BYTES: u64 = 4096;

/// What the name of a data file that we wrote says of its bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct FileChecksums {
    pub whole: u32,
    /// Absent if the file has no checksums of blocks.
    pub tail: Option<Tail>,
}

/// The end of a data file: the checksums of all blocks before it, then Lance's metadata.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Tail {
    pub bytes: u32,
    pub checksum: u32,
}

/// Stands where a name that is all a random UUID has its version, 4.
const HAS_TAIL: &str = "8";

impl FileChecksums {
    /// Whether the file has checksums of blocks, and so a writer that keeps all our additions true.
    pub fn has_blocks(name: &str) -> bool {
        Self::in_name(name).is_some_and(|it| it.tail.is_some())
    }

    /// `None` for a file from another program.
    pub fn in_name(name: &str) -> Option<Self> {
        let (id, whole) = name.strip_suffix(".lance")?.split_once("-crc")?;
        let number = |digits: &str| u32::from_str_radix(digits, 16).ok();
        let tail = || {
            Some(Tail {
                bytes: number(id.get(16..24)?)?,
                checksum: number(id.get(24..)?)?,
            })
        };
        Some(Self {
            whole: number(whole)?,
            tail: tail().filter(|_| id.get(12..13) == Some(HAS_TAIL)),
        })
    }
}

/// A new name for a data file.
pub(crate) fn file_name(whole: u32, Tail { bytes, checksum }: Tail) -> String {
    let random = uuid::Uuid::new_v4().simple().to_string();
    let (first, second) = (&random[..12], &random[13..16]);
    format!("{first}{HAS_TAIL}{second}{bytes:08x}{checksum:08x}-crc{whole:08x}.lance")
}

/// Takes the bytes of a file in order, and makes the checksums of its blocks and of the whole.
#[derive(Default)]
pub(crate) struct BlockHasher {
    pub whole: Hasher,
    block: Hasher,
    bytes: u64,
    done: Vec<u8>,
}

impl BlockHasher {
    pub fn update(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let room = (BLOCK_BYTES - self.bytes % BLOCK_BYTES) as usize;
            let (part, rest) = bytes.split_at(room.min(bytes.len()));
            self.whole.update(part);
            self.block.update(part);
            self.bytes += part.len() as u64;
            if part.len() == room {
                self.end_block();
            }
            bytes = rest;
        }
    }

    fn end_block(&mut self) {
        let checksum = std::mem::take(&mut self.block).finalize();
        self.done.extend(checksum.to_le_bytes());
    }

    /// The checksums of the blocks so far, of which the last may be short.
    pub fn take_blocks(&mut self) -> BlockChecksums {
        if !self.bytes.is_multiple_of(BLOCK_BYTES) {
            self.end_block();
        }
        BlockChecksums {
            covered: self.bytes,
            checksums: std::mem::take(&mut self.done).into(),
        }
    }
}

/// A checksum for each block of the first `covered` bytes of a file.
#[derive(Debug, Clone)]
pub(crate) struct BlockChecksums {
    pub covered: u64,
    /// Four bytes each, as they are stored.
    pub checksums: Bytes,
}

impl BlockChecksums {
    /// Those in a checked `tail`, which starts at byte `covered` of its file.
    pub fn in_tail(tail: &[u8], covered: u64) -> Option<Self> {
        let checksums = tail.get(..4 * covered.div_ceil(BLOCK_BYTES) as usize)?;
        Some(Self {
            covered,
            checksums: Bytes::copy_from_slice(checksums),
        })
    }

    /// The whole blocks that hold `range`.
    pub fn widen(&self, range: Range<u64>) -> Range<u64> {
        let end = range.end.next_multiple_of(BLOCK_BYTES).min(self.covered);
        range.start / BLOCK_BYTES * BLOCK_BYTES..end
    }

    /// Where the first wrong block is among `blocks`, which were read from byte `start`.
    pub fn first_wrong(&self, start: u64, blocks: &[u8]) -> Option<u64> {
        let expected = &self.checksums.as_chunks().0[(start / BLOCK_BYTES) as usize..];
        // Making a hasher asks what the processor can do.
        let fresh = Hasher::new();
        let mut pairs = blocks.chunks(BLOCK_BYTES as usize).zip(expected);
        let wrong = pairs.position(|(block, expected)| {
            let mut hasher = fresh.clone();
            hasher.update(block);
            hasher.finalize() != u32::from_le_bytes(*expected)
        });
        wrong.map(|block| start + block as u64 * BLOCK_BYTES)
    }
}

/// Starts a manifest that has a checksum. Lance finds all its parts by their offsets.
pub(crate) const MANIFEST_MARK: &[u8; 4] = b"ndCR";
/// The mark and the checksum of all that follows.
pub(crate) const MANIFEST_HEADER_BYTES: usize = 8;

/// A manifest file, given what comes after its header.
pub(crate) fn with_manifest_header(body: &[u8]) -> Bytes {
    let checksum = crc32fast::hash(body).to_le_bytes();
    [MANIFEST_MARK, &checksum, body].concat().into()
}

/// Whether the checksum of a manifest file is right, if it has one.
pub(crate) fn is_manifest_intact(content: &[u8]) -> Option<bool> {
    let (checksum, body) = content.strip_prefix(MANIFEST_MARK)?.split_first_chunk()?;
    Some(crc32fast::hash(body) == u32::from_le_bytes(*checksum))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_give_their_checksums_back() {
        let tail = Tail {
            bytes: 700,
            checksum: 0xfeed,
        };
        let found = FileChecksums::in_name(&file_name(5, tail)).unwrap();
        assert_eq!((found.whole, found.tail), (5, Some(tail)));
        let without_blocks = "3206c55e11da46b7b8dc99b8d95d0fcf-crcfc1218f7.lance";
        let found = FileChecksums::in_name(without_blocks).unwrap();
        assert_eq!((found.whole, found.tail), (0xfc12_18f7, None));
        assert_eq!(FileChecksums::in_name("0110a1b2.lance"), None);
    }

    #[test]
    fn a_flipped_bit_is_found_in_its_block_only() {
        let mut bytes: Vec<u8> = (0..10_000).map(|n| (n % 251) as u8).collect();
        let mut hasher = BlockHasher::default();
        bytes.chunks(3000).for_each(|piece| hasher.update(piece));
        let blocks = hasher.take_blocks();
        assert_eq!(blocks.widen(5000..9000), 4096..10_000);
        bytes[9999] ^= 1;
        assert_eq!(blocks.first_wrong(0, &bytes[..8192]), None);
        assert_eq!(blocks.first_wrong(4096, &bytes[4096..]), Some(8192));
    }
}
