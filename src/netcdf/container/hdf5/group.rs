//! The header of one group.

use std::collections::HashMap;
use std::sync::Arc;

use hdf5_reader::error::Error as Hdf5Error;
use hdf5_reader::group::Group;
use hdf5_reader::messages::HdfMessage;
use hdf5_reader::messages::fill_value::FillTime;
use hdf5_reader::storage::DynStorage;
use hdf5_reader::{Dataset, ExternalLinkResolver, Hdf5File, OpenOptions};
use netcdf_reader::nc4::groups::build_group_at_path;
use netcdf_reader::{NcMetadataMode, NcVariable};

use super::attributes::{attributes, is_other_encoding};
use super::filters::{registry, settings};
use super::messages::has_usual_bits;
use super::values::{Datasets, is_big_endian, kind};
use crate::netcdf::container::header::{Axis, Container, Header, Kind, Stored, no_group};
use crate::netcdf::limits::{check_file_size, row_limit};
use crate::netcdf::refusal::{Refusal, Result};

/// Before the name of a variable that is called after a dimension, but is not its coordinate.
const NO_COORDINATE: &str = "_nc4_non_coord_";

pub(in crate::netcdf::container) fn open(
    bytes: DynStorage,
    path: &str,
) -> Result<(Header, Box<dyn Container>)> {
    let length = bytes.len();
    let file = whole_file(bytes)?;
    let group = file.group(path).map_err(|error| match error {
        Hdf5Error::GroupNotFound(_) => no_group(path),
        other => other.into(),
    })?;
    let (mut groups, datasets) = group.members()?;
    // A file that we decline goes to a reader without limits.
    check_file_size(declared_bytes(&datasets), length)?;
    datasets.iter().try_for_each(check_is_netcdf)?;

    // The strict mode refuses text in another encoding; the other guesses a lost dimension.
    let own_attrs = group.attributes()?;
    let all_attrs = datasets.iter().flat_map(Dataset::attributes);
    let is_utf8 = !(all_attrs.chain(own_attrs.clone())).any(|it| is_other_encoding(&it));
    let mode = if is_utf8 {
        NcMetadataMode::Strict
    } else {
        NcMetadataMode::Lossy
    };
    let mut netcdf = build_group_at_path(&file, path, mode, false)?;
    if !has_ordered_members(&file, &group)? {
        netcdf.variables.sort_by(|a, b| a.name.cmp(&b.name));
        groups.sort_by(|a, b| a.name().cmp(b.name()));
    }

    let mut by_name: HashMap<_, _> = (datasets.into_iter())
        .map(|dataset| (dataset.name().to_owned(), dataset))
        .collect();
    let unlimited = netcdf.dimensions.into_iter();
    let unlimited = unlimited.filter(|dim| dim.is_unlimited && by_name.contains_key(&dim.name));
    let unlimited = unlimited.map(|dim| dim.name).collect();
    let variables = netcdf.variables.into_iter().map(|variable| {
        let name = variable.name.clone();
        let dataset = by_name.remove(&name);
        let dataset = dataset.ok_or_else(|| Refusal::Suspect("it is there twice".into()));
        (dataset.and_then(|it| stored(&file, variable, it))).map_err(|error| error.about(&name))
    });
    let (variables, datasets) = variables.collect::<Result<_>>()?;
    let inside = if path.is_empty() { "" } else { "/" };
    let groups = groups.iter();
    let header = Header {
        variables,
        attrs: attributes(&file, group.address(), own_attrs)?,
        unlimited,
        left_out: (groups.map(|it| format!("group /{path}{inside}{}", it.name()))).collect(),
    };
    Ok((header, Box::new(Datasets(datasets))))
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

fn check_is_netcdf(dataset: &Dataset) -> Result<()> {
    let has = |name| dataset.attribute(name).is_ok();
    let reason = if kind(dataset.dtype()).is_none() {
        "a compound, enum, opaque or variable-length type, or text of a fixed length"
    } else if dataset.ndim() > 0 && !has("DIMENSION_LIST") && !has("CLASS") {
        "plain HDF5, without named dimensions"
    } else {
        return Ok(());
    };
    Err(Refusal::declined(reason).about(dataset.name()))
}

/// NetCDF lists the members of any other group by name.
fn has_ordered_members(file: &Hdf5File, group: &Group) -> Result<bool> {
    let header = file.get_or_parse_header(group.address())?;
    let mut messages = header.messages.iter();
    Ok(messages.any(|it| matches!(it, HdfMessage::LinkInfo(info) if info.creation_order_tracked)))
}

/// Whether the NetCDF library pads the dataset with the value that the reader does.
fn has_fill(file: &Hdf5File, dataset: &Dataset) -> Result<bool> {
    // The reader gives this name to the code with which HDF5 says "never".
    let is_off =
        |it: &_| matches!(it, HdfMessage::FillValue(fill) if fill.fill_time == FillTime::Always);
    let header = file.get_or_parse_header(dataset.address())?;
    let has_value = dataset.fill_value().is_some_and(|it| it.value.is_some());
    Ok(has_value && !header.messages.iter().any(is_off))
}

fn stored(file: &Hdf5File, variable: NcVariable, dataset: Dataset) -> Result<(Stored, Dataset)> {
    // A variable may have been written for only a part of an unlimited dimension.
    let shape = variable.shape();
    if shape != dataset.shape() && !has_fill(file, &dataset)? {
        return Err(Refusal::declined(
            "fewer values than its dimensions, and no fill",
        ));
    }
    let kind = kind(dataset.dtype()).ok_or_else(|| Refusal::declined("its type"))?;
    if matches!(kind, Kind::Number(_)) && !has_usual_bits(file, dataset.address())? {
        return Err(Refusal::declined("numbers of a type of the file's own"));
    }
    let dataset = dataset.with_padded_shape(&shape)?;
    let axes = variable.dimensions.into_iter().map(|dim| Axis {
        name: dim.name,
        size: dim.size,
    });
    let axes: Vec<_> = axes.collect();
    let name = variable.name.strip_prefix(NO_COORDINATE);
    let stored = Stored {
        name: name.unwrap_or(&variable.name).into(),
        kind,
        is_big_endian: is_big_endian(dataset.dtype()),
        attrs: attributes(file, dataset.address(), dataset.attributes())?,
        settings: settings(file, &dataset, &axes)?,
        axes,
    };
    Ok((stored, dataset))
}
