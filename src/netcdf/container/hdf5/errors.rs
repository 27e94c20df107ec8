//! What an error of the HDF5 reader says about the file.

use hdf5_reader::error::Error;

use crate::netcdf::refusal::Refusal;

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Context { source, .. } => (*source).into(),
            Error::InvalidMagic => Self::OtherFormat,
            Error::Io(error) => Self::Failed(format!("cannot read the file: {error}")),
            Error::ResourceLimit(limit) => Self::Failed(format!("the file is too large: {limit}")),
            Error::ChecksumMismatch { .. }
            | Error::DecompressionError(_)
            | Error::InvalidBTreeSignature
            | Error::InvalidSymbolTableNodeSignature
            | Error::InvalidLocalHeapSignature
            | Error::InvalidGlobalHeapSignature
            | Error::InvalidFractalHeapSignature
            | Error::InvalidObjectHeaderSignature
            | Error::InvalidBTreeV2Signature { .. }
            | Error::InvalidFixedArraySignature { .. }
            | Error::InvalidExtensibleArraySignature { .. } => {
                Self::Failed(format!("the NetCDF file is damaged: {error}"))
            }
            // The reader is young, so the fault may be its own.
            other => Self::Suspect(other.to_string()),
        }
    }
}

impl From<netcdf_reader::Error> for Refusal {
    fn from(error: netcdf_reader::Error) -> Self {
        match error {
            netcdf_reader::Error::Hdf5(error) => error.into(),
            other => Self::Suspect(other.to_string()),
        }
    }
}
