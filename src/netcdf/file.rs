//! An open file, and its rows.

use super::cf::{Decoder, Meaning, meant_row};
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
    /// Whether values outside their valid range are NULL. It needs `lossless`.
    pub valid_range: bool,
}

/// The dataset in a NetCDF file. Only its header has been read.
pub(crate) struct File {
    decoder: Decoder,
    cuts: Cuts,
    /// `None` under the plain rules.
    meaning: Option<Meaning>,
}

impl File {
    pub fn open(bytes: Bytes, options: ReadOptions<'_>) -> Result<Self> {
        let length = bytes.len();
        let contents = container::open(bytes, options.group, options.lossless)?;
        let decoder = Decoder::new(contents, options.lossless)?;
        let file = Self {
            cuts: Cuts::new(options.chunks, |name| decoder.size_of(name)),
            decoder,
            meaning: options.lossless.then_some(Meaning {
                masks: true,
                times: true,
                valid_range: options.valid_range,
            }),
        };
        // A variable that is repeated in each chunk is in the file once.
        let values = file.decoder.bytes(&Cuts::new(&[], |_| None).chunk(0));
        let rows = file.rows().saturating_mul(ROW_BYTES);
        check_file_size(values.saturating_add(rows), length)?;
        check_row_size(file.row_bytes())?;
        Ok(file)
    }

    /// The groups and variables of the file that the dataset leaves out.
    pub fn left_out(&self) -> &[String] {
        &self.decoder.left_out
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
        Ok(match self.meaning {
            Some(meaning) => meant_row(dataset, Some(position), meaning)?,
            None => convert::plain(dataset, Some(position).filter(|at| !at.is_empty()))?,
        })
    }
}
