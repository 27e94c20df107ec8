//! How a variable is compressed and chunked.

use std::io::Read;

use hdf5_reader::error::Error;
use hdf5_reader::messages::HdfMessage;
use hdf5_reader::{Dataset, FilterRegistry, Hdf5File};

use crate::nd::convert::{Entries, Tagged};
use crate::netcdf::container::header::Axis;
use crate::netcdf::refusal::{Refusal, Result};

const DEFLATE: u16 = 1;
const SHUFFLE: u16 = 2;
const FLETCHER32: u16 = 3;
const SZIP: u16 = 4;
const BZIP2: u16 = 307;
const ZSTD: u16 = 32015;
/// The option of szip for its nearest-neighbour coding.
const NEAREST_NEIGHBOUR: u32 = 32;

/// The reader's own filters and two more, none of which gives more than `limit` bytes.
pub(super) fn registry(limit: u64) -> FilterRegistry {
    fn unpack(stream: impl Read, limit: u64) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        let outcome = stream.take(limit).read_to_end(&mut bytes);
        outcome.map_err(|error| Error::DecompressionError(error.to_string()))?;
        Ok(bytes)
    }
    let mut registry = FilterRegistry::new();
    registry.register(
        BZIP2,
        Box::new(move |_, data, _| unpack(bzip2::bufread::BzDecoder::new(data), limit)),
    );
    registry.register(
        ZSTD,
        Box::new(move |_, data, _| unpack(zstd::Decoder::with_buffer(data)?, limit)),
    );
    registry
}

/// The entries that xarray's `encoding` has for the filters and chunks of a variable.
pub(super) fn settings(
    file: &Hdf5File,
    dataset: &Dataset,
    axes: &[Axis],
) -> Result<Vec<(&'static str, Tagged)>> {
    let header = file.get_or_parse_header(dataset.address())?;
    let filters = header.messages.iter().find_map(|message| match message {
        HdfMessage::FilterPipeline(pipeline) => Some(&*pipeline.filters),
        _ => None,
    });
    let filters = filters.unwrap_or_default();
    let known = [DEFLATE, SHUFFLE, FLETCHER32, SZIP, BZIP2, ZSTD];
    if let Some(other) = filters.iter().find(|filter| !known.contains(&filter.id)) {
        return Err(Refusal::declined(format_args!(
            "HDF5's filter {}",
            other.id
        )));
    }
    let options = |id| (filters.iter().find(|it| it.id == id)).map(|it| &*it.client_data);
    let has = |id| Tagged::of(&options(id).is_some());
    let level = [BZIP2, ZSTD, DEFLATE].into_iter().find_map(options);
    let szip = match options(SZIP) {
        Some([mask, pixels, ..]) => {
            let coding = if mask & NEAREST_NEIGHBOUR == 0 {
                "ec"
            } else {
                "nn"
            };
            Tagged::of(&("dict", ("coding", coding), ("pixels_per_block", pixels)))
        }
        _ => Tagged::of(&false),
    };
    let level = level.and_then(<[u32]>::first).map_or(0, |&it| it as i32);
    let chunks = dataset.chunks();
    let mut settings = vec![
        ("zlib", has(DEFLATE)),
        ("szip", szip),
        ("zstd", has(ZSTD)),
        ("bzip2", has(BZIP2)),
        ("blosc", Tagged::of(&false)),
        ("shuffle", has(SHUFFLE)),
        ("complevel", Tagged::of(&level)),
        ("fletcher32", has(FLETCHER32)),
        ("contiguous", Tagged::of(&chunks.is_none())),
    ];
    let Some(mut chunks) = chunks else {
        settings.push(("chunksizes", Tagged::of(&())));
        return Ok(settings);
    };
    chunks.truncate(axes.len());
    settings.push(("chunksizes", Tagged::container("tuple", &chunks)));
    let mut named = Entries::default();
    (axes.iter().zip(chunks)).for_each(|(axis, size)| named.set(&axis.name, size));
    settings.push(("preferred_chunks", Tagged::container("dict", named.0)));
    Ok(settings)
}
