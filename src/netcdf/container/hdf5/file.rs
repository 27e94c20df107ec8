//! A file, and the groups of it that make one dataset.

use std::sync::Arc;

use foldhash::HashSet;
use hdf5_reader::error::Error as Hdf5Error;
use hdf5_reader::group::Group;
use hdf5_reader::storage::DynStorage;
use hdf5_reader::{Dataset, ExternalLinkResolver, Hdf5File, OpenOptions};
use netcdf_reader::NcMetadataMode;
use netcdf_reader::nc4::groups::build_group_at_path;

use super::attributes::is_other_encoding;
use super::filters::registry;
use super::group::{Members, Reader};
use super::user_types::UserTypes;
use crate::nd::convert::in_group;
use crate::netcdf::container::header::{Contents, no_group};
use crate::netcdf::limits::{check_file_size, row_limit};
use crate::netcdf::refusal::{Refusal, Result};

pub(in crate::netcdf::container) fn open(
    bytes: DynStorage,
    path: &str,
    takes_all: bool,
) -> Result<Contents> {
    let length = bytes.len();
    let file = whole_file(bytes)?;
    let root = file.group(path).map_err(|error| match error {
        Hdf5Error::GroupNotFound(_) => no_group(path),
        other => other.into(),
    })?;
    let (groups, unread) = list(&file, root, takes_all)?;
    // A file that we decline goes to a reader without limits.
    let sizes = groups.iter().map(|it| declared_bytes(&it.datasets));
    check_file_size(sizes.fold(0, u64::saturating_add), length)?;

    // The strict mode refuses text in another encoding; the other guesses a lost dimension.
    let mut mode = NcMetadataMode::Strict;
    for members in &groups {
        members.check_is_netcdf(takes_all)?;
        let attrs = members.datasets.iter().flat_map(Dataset::attributes);
        if (attrs.chain(members.group.attributes()?)).any(|it| is_other_encoding(&it)) {
            mode = NcMetadataMode::Lossy;
        }
    }
    let netcdf = build_group_at_path(&file, path, mode, takes_all)?;
    let is_classic = file.root_group()?.attribute("_nc3_strict").is_ok();
    let unread = unread
        .iter()
        .map(|name| format!("group /{}", in_group(path, name)));
    let scopes = groups.iter().map(|it| it.group.address());
    let above = file.root_group()?.address();
    let scopes = (!path.is_empty())
        .then_some(above)
        .into_iter()
        .chain(scopes);
    let mut reader = Reader::new(&file, netcdf, UserTypes::new(&file, scopes.collect()));
    Ok(Contents {
        format: if is_classic {
            "NETCDF4_CLASSIC"
        } else {
            "NETCDF4"
        },
        groups: (groups.into_iter().map(|members| reader.group(members))).collect::<Result<_>>()?,
        left_out: unread.chain(reader.left_out).collect(),
    })
}

/// `root` and, if it `descends`, all groups below it; else the names of its children.
fn list(file: &Hdf5File, root: Group, descends: bool) -> Result<(Vec<Members>, Vec<String>)> {
    let (mut listed, mut seen) = (Vec::new(), HashSet::default());
    let mut waiting = vec![(String::new(), root)];
    while let Some((path, group)) = waiting.pop() {
        if !seen.insert(group.address()) {
            return Err(Refusal::Failed(format!(
                "the group '{path}' is a link to another, which NetCDF does not allow"
            )));
        }
        let (members, children) = Members::of(file, path, group)?;
        if !descends {
            return Ok((
                vec![members],
                children.iter().map(|it| it.name().into()).collect(),
            ));
        }
        let children = children.into_iter().rev();
        waiting.extend(children.map(|it| (in_group(&members.path, it.name()), it)));
        listed.push(members);
    }
    Ok((listed, Vec::new()))
}

/// Without this, the reader would leave out a link to another file without a word.
struct NoOtherFiles;

impl ExternalLinkResolver for NoOtherFiles {
    fn resolve_external_link(&self, _: &str) -> Result<Option<Hdf5File>, Hdf5Error> {
        Err(Hdf5Error::Other("a link to another file".into()))
    }
}

fn whole_file(bytes: DynStorage) -> Result<Hdf5File> {
    let (length, limit) = (bytes.len(), row_limit());
    let options = OpenOptions::default()
        .with_external_link_resolver(Arc::new(NoOtherFiles))
        .with_filter_registry(registry(limit))
        .with_max_chunk_bytes(limit.try_into().unwrap_or(usize::MAX))
        .with_max_read_bytes(limit.try_into().unwrap_or(usize::MAX));
    let truncated = |needed: u64| {
        Refusal::Failed(format!(
            "the NetCDF file is truncated: it has {length} of {needed} bytes"
        ))
    };
    match Hdf5File::from_storage_with_options(bytes, options) {
        Ok(file) if file.superblock().eof_address <= length => Ok(file),
        Ok(file) => Err(truncated(file.superblock().eof_address)),
        Err(Hdf5Error::UnexpectedEof { .. }) if length < 8 => Err(Refusal::OtherFormat),
        Err(Hdf5Error::UnexpectedEof { offset, needed, .. }) => {
            Err(truncated(offset.saturating_add(needed)))
        }
        Err(error) => Err(error.into()),
    }
}

/// The bytes of all values as they are stored. A dimension without a variable has none.
fn declared_bytes(datasets: &[Dataset]) -> u64 {
    let is_variable = |dataset: &&Dataset| {
        let name = dataset.attribute("NAME").and_then(|it| it.read_string());
        !name.is_ok_and(|name| name.starts_with("This is a netCDF dimension but not"))
    };
    let bytes = datasets.iter().filter(is_variable).map(|dataset| {
        let width = dataset.raw_element_size().unwrap_or(1) as u64;
        dataset
            .shape()
            .iter()
            .copied()
            .fold(width, u64::saturating_mul)
    });
    bytes.fold(0, u64::saturating_add)
}
