//! The hidden record of a row, and its bytes.

use std::io::{self, Read, Write};
use std::ops::Not;
use std::sync::Arc;

use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::dates::{DateForm, Dating};
use super::json::{Entries, to_ascii};
use super::tagged::Tagged;
use super::text::TextForm;
use crate::{Error, Result};

const VERSION: u8 = 1;

/// For each dimension that was cut: where a chunk starts, and the size of the whole.
pub type Position = Entries<(u64, u64)>;

/// What a dataset was before it was stored. The plain rules leave only a chunk's position.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Record {
    /// Whether it has the text of attributes that are numerals. It comes first, to be found fast.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub numerals: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variables: Option<Entries<VariableRecord>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attrs: Option<Entries<Tagged>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<Entries<Tagged>>,
    #[serde(default, skip_serializing_if = "Entries::is_empty")]
    pub groups: Entries<GroupRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layout: Option<Tagged>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chunk: Option<Position>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct GroupRecord {
    pub attrs: Entries<Tagged>,
    pub encoding: Entries<Tagged>,
}

/// What a column was before it was stored.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct VariableRecord {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compound: Option<Tagged>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dims: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pandas: Option<String>,
    pub dtype: Tagged,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<TextForm>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calendar: Option<DateForm>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nanoseconds: Option<Tagged>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hidden: Option<Tagged>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub numbers: Option<Tagged>,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub rounds: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub coord: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub index: bool,
    #[serde(default, skip_serializing_if = "Entries::is_empty")]
    pub attrs: Entries<Tagged>,
    #[serde(default, skip_serializing_if = "Entries::is_empty")]
    pub encoding: Entries<Tagged>,
}

impl VariableRecord {
    /// That of a data variable which is stored as it is.
    pub fn new(dtype: Tagged) -> Self {
        Self {
            name: None,
            compound: None,
            dims: None,
            pandas: None,
            dtype,
            text: None,
            calendar: None,
            nanoseconds: None,
            hidden: None,
            numbers: None,
            rounds: false,
            coord: false,
            index: false,
            attrs: Entries::default(),
            encoding: Entries::default(),
        }
    }
}

impl Record {
    pub fn to_bytes(&self) -> Result<Arc<[u8]>> {
        let bytes = stored(to_ascii(self).as_bytes());
        bytes
            .map(Arc::from)
            .map_err(|error| Error::Internal(error.to_string()))
    }

    /// A row without one has an empty record.
    pub fn from_bytes(bytes: Option<&[u8]>) -> Result<Self> {
        parsed(bytes)
    }
}

fn parsed<T: Default + DeserializeOwned>(bytes: Option<&[u8]>) -> Result<T> {
    let Some((&version, stream)) = bytes.and_then(<[u8]>::split_first) else {
        return Ok(T::default());
    };
    let subject = "the dataset's record of original types";
    if version != VERSION {
        return Err(Error::Damaged(format!(
            "{subject} has version {version}, but this release reads version {VERSION}; \
             upgrade lance-nd"
        )));
    }
    let record = json(stream).and_then(|json| Ok(serde_json::from_str(&json)?));
    record.map_err(|error| Error::Damaged(format!("{subject} is damaged: {error}")))
}

/// The stream does not compress: the table does, and finds what the records have in common.
fn stored(json: &[u8]) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(json.len() + 32);
    bytes.push(VERSION);
    let mut stream = ZlibEncoder::new(bytes, Compression::none());
    stream.write_all(json)?;
    stream.finish()
}

fn json(stream: &[u8]) -> io::Result<String> {
    let mut json = String::with_capacity(stream.len());
    ZlibDecoder::new(stream).read_to_string(&mut json)?;
    Ok(json)
}

/// The same record without compression, if it can be read.
pub(crate) fn inflated(record: &[u8]) -> Option<Vec<u8>> {
    stored(json(record.strip_prefix(&[VERSION])?).ok()?.as_bytes()).ok()
}

/// Where the row with this record lies in its dataset. It is empty for a whole one.
pub fn position(record: Option<&[u8]>) -> Result<Position> {
    /// A scan asks this of many records, so the rest is skipped.
    #[derive(Default, Deserialize)]
    struct Part {
        chunk: Option<Position>,
    }
    Ok(parsed::<Part>(record)?.chunk.unwrap_or_default())
}

/// How the row with this record gives the times in `column` back.
pub(crate) fn dating(record: Option<&[u8]>, column: &str) -> Result<Dating> {
    let entries = Record::from_bytes(record)?.variables.unwrap_or_default();
    Ok(
        match entries.get(column).map(|it| (&it.calendar, &it.dtype)) {
            Some((Some(form), _)) => Dating::Dates(form.kind()),
            // Objects that are all missing.
            Some((None, dtype)) if dtype.read() == Some("|O") => Dating::Unknown,
            _ => Dating::Instants,
        },
    )
}

/// The record of the same row as a chunk.
pub fn with_position(record: Option<&[u8]>, position: Position) -> Result<Arc<[u8]>> {
    let mut record = Record::from_bytes(record)?;
    record.chunk = Some(position);
    record.to_bytes()
}

/// The JSON of the layout of the file from which the row with this record came.
pub fn layout(record: Option<&[u8]>) -> Result<Option<String>> {
    Ok(Record::from_bytes(record)?
        .layout
        .map(|it| it.json().into()))
}

/// Whether the record gives back the row's numerals after a table has made numbers of them.
pub(crate) fn spells_numerals(record: &[u8]) -> bool {
    const START: &[u8] = br#"{"numerals":true"#;
    let mut start = [0; START.len()];
    let mut stream = ZlibDecoder::new(record.strip_prefix(&[VERSION]).unwrap_or_default());
    stream.read_exact(&mut start).is_ok() && start == START
}

/// The record of the same row with the column `from` called `to`, if it can tell that.
pub(crate) fn with_column(record: &[u8], from: &str, to: &str) -> Result<Option<Arc<[u8]>>> {
    let mut record = Record::from_bytes(Some(record))?;
    let mut entries = record.variables.iter_mut().flat_map(|it| &mut it.0);
    let Some((column, entry)) = entries.find(|(column, _)| column == from) else {
        return Ok(None);
    };
    entry
        .name
        .get_or_insert(std::mem::replace(column, to.into()));
    record.to_bytes().map(Some)
}
