//! What the name and the first bytes of a file say about it.

use std::io::Read;

use crate::netcdf::has_signature;

/// How the names of NetCDF files end.
pub const NETCDF_SUFFIXES: [&str; 8] = ["nc", "nc3", "nc4", "cdf", "netcdf", "h5", "hdf5", "he5"];
const PACKED: &str = "gz bz2";
/// Data in formats or archives that a folder does not give.
const OTHER_DATA: &str =
    "grb grb1 grb2 grib grib1 grib2 bufr hdf hdf4 h4 tar tgz tbz2 xz zst z 7z rar";
/// How GRIB, BUFR and HDF4 start; then xz, zstd, lz4, lzma and compress; then gzip and bzip2 in
/// each other.
const OTHER_STARTS: [&[u8]; 10] = [
    b"GRIB",
    b"BUFR",
    b"\x0e\x03\x13\x01",
    b"\xfd7zXZ",
    b"\x28\xb5\x2f\xfd",
    b"\x04\x22\x4d\x18",
    b"\x5d\0\0",
    b"\x1f\x9d",
    b"\x1f\x8b",
    b"BZh",
];
/// Where a tar archive has its signature, and where HDF5 may have one after a block of other data.
const TAR_OFFSET: usize = 257;
const HDF5_OFFSETS: [usize; 3] = [512, 1024, 2048];
/// Copies, and downloads that have not ended.
const LEFTOVERS: &str = "bak old orig tmp temp part partial filepart crdownload";
const NO_DATA: &str = "txt md rst log json xml yml yaml toml html pdf png jpg jpeg gif svg csv cdl \
    py sh md5 sha1 sha256 docx xlsx pptx odt ods jar whl lance manifest txn";

fn ends_in(name: &str, suffixes: impl IntoIterator<Item = &'static str>) -> bool {
    let suffix = name.rsplit_once('.').map_or("", |(_, suffix)| suffix);
    suffixes
        .into_iter()
        .any(|it| it.eq_ignore_ascii_case(suffix))
}

/// The name without the suffix of gzip or bzip2.
pub(super) fn unpacked_name(name: &str) -> &str {
    let split = name
        .rsplit_once('.')
        .filter(|_| ends_in(name, PACKED.split(' ')));
    split.map_or(name, |(inner, _)| inner)
}

pub(super) fn is_netcdf_name(name: &str) -> bool {
    ends_in(unpacked_name(name), NETCDF_SUFFIXES)
}

pub(super) fn is_zip_name(name: &str) -> bool {
    ends_in(name, ["zip"])
}

/// Whether the name is that of a document or the like.
pub(super) fn is_document_name(name: &str) -> bool {
    ends_in(unpacked_name(name), NO_DATA.split(' '))
}

pub(super) fn is_zip(start: &[u8]) -> bool {
    start.starts_with(b"PK\x03\x04") || start.starts_with(b"PK\x05\x06")
}

/// What a file is that has no NetCDF name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Look {
    Netcdf,
    Zip,
    /// It is not read, but its owner may expect that.
    OtherData,
    NoData,
}

impl Look {
    /// `content` has been unpacked.
    pub fn of(name: &str, content: impl Read) -> Self {
        let mut start = Vec::new();
        let is_readable = content.take(2056).read_to_end(&mut start).is_ok();
        let is_leftover = name.ends_with('~') || ends_in(name, LEFTOVERS.split(' '));
        let is_zip = (is_zip(&start) && !is_document_name(name)) || is_zip_name(name);
        let at = |offset| start.get(offset..).unwrap_or_default();
        let is_other = OTHER_STARTS.iter().any(|it| start.starts_with(it))
            || at(TAR_OFFSET).starts_with(b"ustar")
            || HDF5_OFFSETS.into_iter().any(|it| has_signature(at(it)))
            || ends_in(unpacked_name(name), OTHER_DATA.split(' '))
            || !(is_readable || is_document_name(name));
        match (has_signature(&start), is_zip) {
            (true, _) if !is_leftover => Self::Netcdf,
            (_, true) if !is_leftover => Self::Zip,
            (false, false) if !is_other => Self::NoData,
            _ => Self::OtherData,
        }
    }
}
