//! NetCDF's two formats behind one header and one way to read values, as netCDF4 shows them.

mod classic;
mod hdf5;
mod header;
mod region;

use hdf5_reader::storage::DynStorage;

pub(super) use header::{Attr, Axis, Compound, Container, Contents, Header, Kind, Part, Stored};
pub(super) use region::{count, runs};

use super::refusal::{Refusal, Result};

/// The bytes of a file, which may be read in any order.
pub(crate) type Bytes = DynStorage;

/// With `takes_all`, the groups below `group` are read too, and a variable of a type that no row
/// can hold is left out.
pub(super) fn open(bytes: Bytes, group: Option<&str>, takes_all: bool) -> Result<Contents> {
    let contents = match (classic::format(&bytes)?, group) {
        (Some(_), Some(group)) => return Err(header::no_group(group)),
        (Some(format), None) => classic::open(bytes, format)?,
        (None, _) => hdf5::open(bytes, group.unwrap_or_default(), takes_all)?,
    };
    (contents.groups.iter()).try_for_each(|(header, _)| header.check_names())?;
    Ok(contents)
}

/// Whether these first bytes are those of a NetCDF file.
pub(crate) fn has_signature(start: &[u8]) -> bool {
    matches!(start, [b'C', b'D', b'F', 1 | 2 | 5, ..]) || start.starts_with(b"\x89HDF\r\n\x1a\n")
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
