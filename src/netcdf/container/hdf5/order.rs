//! The order in which the attributes of an object were made, which is the one that NetCDF shows.
//!
//! The HDF5 reader passes over the number that each has in its object header, and lists those
//! that lie there as they are stored.

use std::collections::HashMap;

use hdf5_reader::Hdf5File;
use hdf5_reader::error::Result;
use hdf5_reader::io::Cursor;

const ATTRIBUTE: u8 = 0x0c;
const CONTINUATION: u8 = 0x10;
// The flags of an object header of version 2.
const IS_ORDERED: u8 = 0x04;
const HAS_LIMITS: u8 = 0x10;
const HAS_TIMES: u8 = 0x20;
/// The flag of a message that only points to its content.
const IS_SHARED: u8 = 0x02;

/// The number of each attribute in the header at `address`. The reader has parsed that header, so
/// its blocks are whole, of a limited size, and form no circle.
pub(super) fn creation_order(file: &Hdf5File, address: u64) -> Result<HashMap<Vec<u8>, u16>> {
    let (storage, sizes) = (file.storage(), file.superblock());
    let mut order = HashMap::new();
    let start = storage.read_range(address, 6)?;
    let flags = start[5];
    if !start.starts_with(b"OHDR") || flags & IS_ORDERED == 0 {
        return Ok(order);
    }
    let optional = |flag: u8, bytes: u64| if flags & flag == 0 { 0 } else { bytes };
    let size_at = address + 6 + optional(HAS_TIMES, 16) + optional(HAS_LIMITS, 4);
    let width = 1 << (flags & 3);
    let size = Cursor::new(&storage.read_range(size_at, width)?).read_uvar(width)?;
    let mut blocks = vec![(size_at + width as u64, size)];
    while let Some((start, size)) = blocks.pop() {
        let block = storage.read_range(start, size as usize)?;
        let mut messages = Cursor::new(&block);
        while messages.remaining() >= 6 {
            let (kind, size) = (messages.read_u8()?, messages.read_u16_le()?);
            let (flags, number) = (messages.read_u8()?, messages.read_u16_le()?);
            let mut body = Cursor::new(messages.read_bytes(size.into())?);
            match kind {
                _ if flags & IS_SHARED != 0 => {}
                ATTRIBUTE => {
                    let version = body.read_u8()?;
                    body.skip(1)?;
                    let with_nul = usize::from(body.read_u16_le()?);
                    body.skip(if version < 3 { 4 } else { 5 })?;
                    order.insert(body.read_bytes(with_nul.saturating_sub(1))?.into(), number);
                }
                CONTINUATION => {
                    let start = body.read_uvar(sizes.offset_size.into())?;
                    let size = body.read_uvar(sizes.length_size.into())?;
                    // A signature comes before the messages, and a checksum after them.
                    blocks.push((start + 4, size.saturating_sub(8)));
                }
                _ => {}
            }
        }
    }
    Ok(order)
}
