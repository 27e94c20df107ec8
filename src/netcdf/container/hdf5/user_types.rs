//! The names of compound types and enums, which the HDF5 reader does not list.

use std::cell::OnceCell;

use hdf5_reader::btree_v2::{BTreeV2Header, BTreeV2Record, collect_btree_v2_records_storage};
use hdf5_reader::fractal_heap::FractalHeap;
use hdf5_reader::io::Cursor;
use hdf5_reader::messages::HdfMessage;
use hdf5_reader::messages::link::{self, LinkMessage, LinkTarget};
use hdf5_reader::messages::link_info::LinkInfoMessage;
use hdf5_reader::{Datatype, Hdf5File};

use super::types::is_big_endian;
use crate::netcdf::container::header::UserType;
use crate::netcdf::refusal::{Refusal, Result};

/// The types that some groups declare. Few files have any, so they are listed on demand.
pub(super) struct UserTypes<'a> {
    file: &'a Hdf5File,
    /// The address of each group.
    groups: Vec<u64>,
    declared: OnceCell<Result<Vec<(String, Datatype)>>>,
}

impl<'a> UserTypes<'a> {
    pub fn new(file: &'a Hdf5File, groups: Vec<u64>) -> Self {
        Self {
            file,
            groups,
            declared: OnceCell::new(),
        }
    }

    /// As the NetCDF library does, it takes the first declaration of an equal type.
    pub fn find(&self, datatype: &Datatype) -> Result<Option<UserType>> {
        let labels = match datatype {
            Datatype::Compound { .. } => Vec::new(),
            Datatype::Enum { .. } if is_big_endian(datatype) => {
                return Err(Refusal::declined("a big-endian enum"));
            }
            Datatype::Enum { base, members } => {
                let is_signed = matches!(**base, Datatype::FixedPoint { signed: true, .. });
                let labels = members.iter();
                labels
                    .map(|it| (it.name.clone(), integer(&it.value, is_signed)))
                    .collect()
            }
            _ => return Ok(None),
        };
        let declared = self.declared.get_or_init(|| self.list());
        let mut declared = declared.as_ref().map_err(Refusal::clone)?.iter();
        let found = declared.find(|(_, own)| own == datatype);
        let (name, _) = found.ok_or_else(|| Refusal::declined("a type that no group declares"))?;
        Ok(Some(UserType {
            name: name.clone(),
            labels,
        }))
    }

    fn list(&self) -> Result<Vec<(String, Datatype)>> {
        let mut types = Vec::new();
        for &group in &self.groups {
            for LinkMessage { name, target, .. } in self.links(group)? {
                if let LinkTarget::Hard { address } = target {
                    types.extend(self.declared_at(address)?.map(|it| (name, it)));
                }
            }
        }
        Ok(types)
    }

    /// A dataset has a type too, but also a shape.
    fn declared_at(&self, address: u64) -> Result<Option<Datatype>> {
        let mut found = None;
        for message in &self.file.get_or_parse_header(address)?.messages {
            match message {
                HdfMessage::Datatype(own) => found = Some(own.datatype.clone()),
                HdfMessage::Dataspace(_) => return Ok(None),
                _ => {}
            }
        }
        Ok(found)
    }

    /// Those of a group, in the order of their creation.
    fn links(&self, group: u64) -> Result<Vec<LinkMessage>> {
        let (mut links, width) = (Vec::new(), self.file.superblock().offset_size);
        for message in &self.file.get_or_parse_header(group)?.messages {
            match message {
                HdfMessage::Link(link) => links.push(link.clone()),
                HdfMessage::LinkInfo(info)
                    if !Cursor::is_undefined_offset(info.fractal_heap_address, width) =>
                {
                    links.extend(self.links_in_heap(info)?);
                }
                _ => {}
            }
        }
        links.sort_by_key(|link| link.creation_order);
        Ok(links)
    }

    /// A group with more than a few members keeps them outside its header.
    fn links_in_heap(&self, info: &LinkInfoMessage) -> Result<Vec<LinkMessage>> {
        let (storage, sizes) = (self.file.storage(), self.file.superblock());
        let (offset, length) = (sizes.offset_size, sizes.length_size);
        let heap =
            FractalHeap::parse_at_storage(storage, info.fractal_heap_address, offset, length)?;
        let index = BTreeV2Header::parse_at_storage(
            storage,
            info.btree_name_index_address,
            offset,
            length,
        )?;
        let entries =
            collect_btree_v2_records_storage(storage, &index, offset, length, None, &[], None)?;
        let ids = entries.iter().filter_map(|entry| match entry {
            BTreeV2Record::LinkNameHash { heap_id, .. } => Some(heap_id),
            _ => None,
        });
        ids.map(|id| {
            let bytes = heap.get_object_storage(id, storage, offset, length)?;
            Ok(link::parse(
                &mut Cursor::new(&bytes),
                offset,
                length,
                bytes.len(),
            )?)
        })
        .collect()
    }
}

fn integer(little_endian: &[u8], is_signed: bool) -> i128 {
    let is_negative = is_signed && little_endian.last().is_some_and(|last| *last >= 0x80);
    let bytes = little_endian.iter().rev();
    bytes.fold(-i128::from(is_negative), |high, &byte| {
        high << 8 | i128::from(byte)
    })
}
