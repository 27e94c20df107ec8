//! An open file, and its rows.

use super::cf::Decoder;
use super::chunks::Cuts;
use super::container::{self, Bytes};
use super::limits::{check_file_size, check_row_size};
use super::refusal::Result;
use crate::nd::convert::{self, Row};

/// About what a row takes that has no values.
const ROW_BYTES: u64 = 1024;

/// Which dataset a file gives, and in what form.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ReadOptions<'a> {
    /// Without slashes at its ends.
    pub group: Option<&'a str>,
    /// The length of a chunk along each of these dimensions, at least 1.
    pub chunks: &'a [(String, u64)],
    pub lossless: bool,
}

/// The dataset in a NetCDF file. Only its header has been read.
pub(crate) struct File {
    decoder: Decoder,
    cuts: Cuts,
    lossless: bool,
}

impl File {
    pub fn open(bytes: Bytes, options: ReadOptions<'_>) -> Result<Self> {
        let length = bytes.len();
        let (header, container) = container::open(bytes, options.group)?;
        let decoder = Decoder::new(header, container, options.lossless)?;
        let file = Self {
            cuts: Cuts::new(options.chunks, |name| decoder.size_of(name)),
            decoder,
            lossless: options.lossless,
        };
        // A variable that is repeated in each chunk is in the file once.
        let values = file.decoder.bytes(&Cuts::new(&[], |_| None).chunk(0));
        let rows = file.rows().saturating_mul(ROW_BYTES);
        check_file_size(values.saturating_add(rows), length)?;
        check_row_size(file.row_bytes())?;
        Ok(file)
    }

    /// The groups of the file that the dataset leaves out.
    pub fn left_out(&self) -> &[String] {
        &self.decoder.header().left_out
    }

    pub fn has_dimension(&self, name: &str) -> bool {
        self.decoder.size_of(name).is_some()
    }

    /// A global attribute as Python prints it.
    pub fn attribute(&self, name: &str) -> Result<Option<String>> {
        self.decoder.printed_attribute(name)
    }

    /// The number of chunks.
    pub fn rows(&self) -> u64 {
        self.cuts.count()
    }

    /// About what the largest row takes.
    pub fn row_bytes(&self) -> u64 {
        self.decoder.bytes(&self.cuts.chunk(0))
    }

    pub fn row(&mut self, number: u64) -> Result<Row> {
        let chunk = self.cuts.chunk(number);
        let (dataset, position) = (self.decoder.decode(&chunk)?, chunk.position());
        Ok(match self.lossless {
            true => convert::lossless(dataset, Some(position))?,
            false => convert::plain(dataset, Some(position).filter(|at| !at.is_empty()))?,
        })
    }
}
