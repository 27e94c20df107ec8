//! Decides which rows of a write keep their keys.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryArray, RecordBatch, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field};
use flate2::read::ZlibDecoder;
use serde::Deserialize;

use super::origin::Origin;
use crate::table::names::{KEY, RESTORE, SOURCE};
use crate::{Error, Result};

/// For each dimension that was cut: where a chunk starts, and the size of the whole.
type Position = BTreeMap<String, (u64, u64)>;

/// The keys that a write has given out. Those that the table has are left to the commit.
#[derive(Default)]
pub(super) struct Keys {
    given: HashMap<String, Holder>,
    /// Keys that were given out, and then came again in rows that may all be chunks of one dataset.
    pub unfit: HashSet<String>,
    /// The rows that were written without a key.
    pub keyless: u64,
    /// Whether any row came with a key.
    pub any_offered: bool,
}

/// The dataset that has a key. It has no positions unless it is in chunks.
struct Holder {
    source: Option<String>,
    sizes: Vec<(String, u64)>,
    positions: HashSet<Position>,
}

impl Keys {
    /// The hidden columns for the rows of `batch`, whose keys are `keys`.
    pub fn annotate(
        &mut self,
        batch: &RecordBatch,
        keys: &ArrayRef,
        origin: Origin,
    ) -> Result<[(Field, ArrayRef); 3]> {
        let keys = cast(keys, &DataType::Utf8)?;
        let sources = batch.column_by_name(SOURCE).map(AsArray::as_string::<i32>);
        let records = batch.column_by_name(RESTORE).map(AsArray::as_binary::<i32>);
        let mut sources = sources.into_iter().flatten();
        let mut records = records.into_iter().flatten();
        let mut rows = Vec::with_capacity(batch.num_rows());
        for key in keys.as_string::<i32>() {
            let (source, record) = (sources.next().flatten(), records.next().flatten());
            let keeps = match key.filter(|key| !key.is_empty()) {
                Some(key) => self.give(key, source, position(record)?, origin),
                None => false,
            };
            self.any_offered |= key.is_some();
            self.keyless += u64::from(!keeps);
            let record = record.filter(|_| origin == Origin::Unchanged);
            rows.push(if keeps {
                (key, source, record)
            } else {
                (None, None, None)
            });
        }
        let column =
            |name, array: ArrayRef| (Field::new(name, array.data_type().clone(), true), array);
        Ok([
            column(
                KEY,
                Arc::new(StringArray::from_iter(rows.iter().map(|row| row.0))),
            ),
            column(
                SOURCE,
                Arc::new(StringArray::from_iter(rows.iter().map(|row| row.1))),
            ),
            column(
                RESTORE,
                Arc::new(BinaryArray::from_iter(rows.iter().map(|row| row.2))),
            ),
        ])
    }

    /// Whether this row gets `key`.
    fn give(
        &mut self,
        key: &str,
        source: Option<&str>,
        position: Position,
        origin: Origin,
    ) -> bool {
        // The position is in the record, which a changed row does not keep.
        if !position.is_empty() && origin != Origin::Unchanged {
            return false;
        }
        let sizes = position.iter().map(|(dim, (_, size))| (dim.clone(), *size));
        let sizes: Vec<_> = sizes.collect();
        match self.given.entry(key.to_owned()) {
            Entry::Vacant(free) => {
                free.insert(Holder {
                    source: source.map(Into::into),
                    positions: (!sizes.is_empty())
                        .then_some(position)
                        .into_iter()
                        .collect(),
                    sizes,
                });
                true
            }
            Entry::Occupied(mut taken) => {
                if origin == Origin::Unknown && taken.get().sizes.is_empty() {
                    self.unfit.insert(key.into());
                }
                let holder = taken.get_mut();
                !sizes.is_empty()
                    && (holder.source.as_deref(), &holder.sizes) == (source, &sizes)
                    && holder.positions.insert(position)
            }
        }
    }
}

/// The position in a record of version 1; empty unless the row is a chunk.
fn position(record: Option<&[u8]>) -> Result<Position> {
    #[derive(Deserialize)]
    struct Record {
        #[serde(default)]
        chunk: Position,
    }
    let unreadable = |cause: &dyn std::fmt::Display| {
        Error::InvalidTable(format!(
            "a dataset's record of original types cannot be read: {cause}"
        ))
    };
    match record {
        None | Some([]) => Ok(Position::new()),
        Some([1, packed @ ..]) => {
            let text = std::io::read_to_string(ZlibDecoder::new(packed));
            let record = serde_json::from_str::<Record>(&text.map_err(|e| unreadable(&e))?);
            Ok(record.map_err(|error| unreadable(&error))?.chunk)
        }
        Some([version, ..]) => Err(unreadable(&format_args!(
            "it has version {version}; upgrade lance-nd"
        ))),
    }
}
