//! What the HDF5 reader passes over in the header of an object.

use std::collections::HashMap;

use hdf5_reader::Hdf5File;
use hdf5_reader::error::Result;
use hdf5_reader::io::Cursor;

const DATATYPE: u16 = 0x03;
const ATTRIBUTE: u16 = 0x0c;
const CONTINUATION: u16 = 0x10;
// The flags of an object header of version 2.
const IS_ORDERED: u8 = 0x04;
const HAS_LIMITS: u8 = 0x10;
const HAS_TIMES: u8 = 0x20;
/// The flag of a message that only points to its content.
const IS_SHARED: u8 = 0x02;

/// The number of each attribute in the header at `address`, by which NetCDF orders them.
pub(super) fn creation_order(file: &Hdf5File, address: u64) -> Result<HashMap<Vec<u8>, u16>> {
    let mut order = HashMap::new();
    visit(file, address, ATTRIBUTE, |number, mut body| {
        let version = body.read_u8()?;
        body.skip(1)?;
        let with_nul = usize::from(body.read_u16_le()?);
        body.skip(if version < 3 { 4 } else { 5 })?;
        order.insert(body.read_bytes(with_nul.saturating_sub(1))?.into(), number);
        Ok(())
    })?;
    Ok(order)
}

/// Whether the numbers of the dataset at `address` are known to use all their bits, and floats
/// as IEEE 754 has it. The reader takes that for granted.
pub(super) fn has_usual_bits(file: &Hdf5File, address: u64) -> Result<bool> {
    const IS_VAX: u8 = 0x40;
    // The place and length of the exponent and of the mantissa, and the exponent's bias.
    const SINGLE: [u8; 8] = [23, 8, 0, 23, 127, 0, 0, 0];
    const DOUBLE: [u8; 8] = [52, 11, 0, 52, 255, 3, 0, 0];
    let mut is_usual = false;
    visit(file, address, DATATYPE, |_, mut body| {
        let (is_float, flags, sign) = (
            body.read_u8()? & 0x0f == 1,
            body.read_u8()?,
            body.read_u8()?,
        );
        body.skip(1)?;
        let bits = u64::from(body.read_u32_le()?) * 8;
        is_usual = body.read_u16_le()? == 0 && u64::from(body.read_u16_le()?) == bits;
        if is_float {
            let fields = if bits == 32 { SINGLE } else { DOUBLE };
            is_usual &= flags & IS_VAX == 0 && u64::from(sign) + 1 == bits;
            is_usual &= body.read_bytes(8)? == fields;
        }
        Ok(())
    })?;
    Ok(is_usual)
}

/// Gives `take` the number, or 0, and the body of each `wanted` message that lies in the header.
/// The reader has parsed that header, so its blocks are whole, of a limited size, and form no circle.
fn visit(
    file: &Hdf5File,
    address: u64,
    wanted: u16,
    mut take: impl FnMut(u16, Cursor<'_>) -> Result<()>,
) -> Result<()> {
    let (storage, sizes) = (file.storage(), file.superblock());
    let number_at = |at, width| Cursor::new(&storage.read_range(at, width)?).read_uvar(width);
    let start = storage.read_range(address, 6)?;
    let (is_old, flags) = (!start.starts_with(b"OHDR"), start[5]);
    let optional = |flag: u8, bytes: u64| if flags & flag == 0 { 0 } else { bytes };
    let (mut blocks, prefix) = if is_old {
        (vec![(address + 16, number_at(address + 8, 4)?)], 8)
    } else {
        let size_at = address + 6 + optional(HAS_TIMES, 16) + optional(HAS_LIMITS, 4);
        let width = 1 << (flags & 3);
        let block = (size_at + width as u64, number_at(size_at, width)?);
        (vec![block], 4 + optional(IS_ORDERED, 2) as usize)
    };
    while let Some((start, size)) = blocks.pop() {
        let block = storage.read_range(start, size as usize)?;
        let mut messages = Cursor::new(&block);
        while messages.remaining() as usize >= prefix {
            let mut head = Cursor::new(messages.read_bytes(prefix)?);
            let kind = head.read_uvar(if is_old { 2 } else { 1 })? as u16;
            let (size, flags) = (head.read_u16_le()?, head.read_u8()?);
            let number = head.read_u16_le().ok().filter(|_| !is_old);
            let mut body = Cursor::new(messages.read_bytes(size.into())?);
            if kind == CONTINUATION {
                let start = body.read_uvar(sizes.offset_size.into())?;
                let size = body.read_uvar(sizes.length_size.into())?;
                // A signature comes before the messages, and a checksum after them.
                let frame = if is_old { 0 } else { 4 };
                blocks.push((start + frame, size.saturating_sub(2 * frame)));
            } else if kind == wanted && flags & IS_SHARED == 0 {
                take(number.unwrap_or_default(), body)?;
            }
        }
    }
    Ok(())
}
