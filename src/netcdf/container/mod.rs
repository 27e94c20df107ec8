//! NetCDF's two formats behind one header and one way to read values, as netCDF4 shows them.

mod classic;
mod hdf5;
mod header;
mod region;

use hdf5_reader::storage::DynStorage;

pub(super) use header::{Attr, Axis, Container, Header, Kind, Stored};
pub(super) use region::{count, runs};

use super::refusal::{Refusal, Result};

/// The bytes of a file, which may be read in any order.
pub(crate) type Bytes = DynStorage;

pub(super) fn open(bytes: Bytes, group: Option<&str>) -> Result<(Header, Box<dyn Container>)> {
    let (header, container) = match (classic::format(&bytes)?, group) {
        (Some(_), Some(group)) => return Err(header::no_group(group)),
        (Some(format), None) => classic::open(bytes, format)?,
        (None, _) => hdf5::open(bytes, group.unwrap_or_default())?,
    };
    header.check_names()?;
    Ok((header, container))
}

/// Refuses a file that the NetCDF library would misread without a word.
pub(crate) fn check_for_library(bytes: Bytes) -> Result<()> {
    let Some(format) = classic::format(&bytes)? else {
        return Ok(());
    };
    if classic::parse(&bytes, format)?.is_streaming {
        return Err(Refusal::Failed(
            "the file was written as a stream, without its number of records, which xarray \
             cannot read; ingest it without preprocess and open options"
                .into(),
        ));
    }
    Ok(())
}
