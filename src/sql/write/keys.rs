//! Decides which rows of a write keep their keys.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, RecordBatch, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field};
use flate2::read::ZlibDecoder;
use serde::Deserialize;

use super::origin::{KeyColumn, Origin};
use crate::nd::DIM_NAMES;
use crate::table::Table;
use crate::table::names::{KEY, RESTORE, SOURCE};
use crate::{Error, Result};

/// For each dimension that was cut: where a chunk starts, and the size of the whole.
type Position = BTreeMap<String, (u64, u64)>;

/// The keys that a write has given out. Those that the table has are left to the commit.
#[derive(Default)]
pub(super) struct Keys {
    given: HashMap<String, Holder>,
    /// Keys of chunks, which a row of unknown origin may be one of.
    chunked: HashSet<String>,
    /// Keys that were given out, and then came again in rows that may all be chunks of one dataset.
    pub unfit: HashSet<String>,
    /// The rows that were written without a key.
    pub keyless: u64,
    /// Whether any row came with a key.
    pub any_offered: bool,
    /// The sources of the table's keys, in a write that replaces their datasets.
    kept_sources: HashMap<String, Option<String>>,
}

/// The dataset that has a key. It has no positions unless it is in chunks.
struct Holder {
    source: Option<String>,
    sizes: Vec<(String, u64)>,
    positions: HashSet<Position>,
}

impl Keys {
    /// Notes the keys that several rows of `table` share.
    pub async fn note_chunks_of(&mut self, table: &Table) -> Result<()> {
        if table.has_keys() {
            let keys = table.sources().await?.into_iter().map(|(key, _)| key);
            let mut seen = HashSet::new();
            self.chunked
                .extend(keys.filter(|key| !seen.insert(key.clone())));
        }
        Ok(())
    }

    /// Has each row with a key of `table` keep the source that it has there.
    pub async fn keep_sources_of(&mut self, table: &Table) -> Result<()> {
        self.kept_sources.extend(table.sources().await?);
        Ok(())
    }

    /// The keys of the write, if each row has got its own.
    pub fn all_given(&self) -> Result<Vec<String>> {
        if self.keyless > 0 || !self.unfit.is_empty() {
            return Err(Error::InvalidArgument(
                "with replace_keys each row needs a _key that no other has, and a chunk its \
                 variables unchanged; nothing was written"
                    .into(),
            ));
        }
        Ok(self.given.keys().cloned().collect())
    }

    /// The hidden columns for the rows of `batch`, of which `written` is stored.
    pub fn annotate(
        &mut self,
        batch: &RecordBatch,
        written: &[(Field, ArrayRef)],
        column: KeyColumn,
    ) -> Result<[(Field, ArrayRef); 3]> {
        let (keys, origin) = (
            cast(batch.column(column.index), &DataType::Utf8)?,
            column.origin,
        );
        let sources = batch.column_by_name(SOURCE).map(AsArray::as_string::<i32>);
        let records = batch.column_by_name(RESTORE).map(AsArray::as_binary::<i32>);
        let mut sources = sources.into_iter().flatten();
        let mut records = records.into_iter().flatten();
        let mut rows = Vec::with_capacity(batch.num_rows());
        for (row, key) in keys.as_string::<i32>().iter().enumerate() {
            let (source, record) = (sources.next().flatten(), records.next().flatten());
            let position = position(record)?;
            let keeps = key.is_some_and(|key| {
                !key.is_empty()
                    && position.keys().all(|dim| has_dimension(written, row, dim))
                    && self.give(key, source, position, origin)
            });
            self.any_offered |= key.is_some();
            self.keyless += u64::from(!keeps);
            let record = record.filter(|_| origin == Origin::Unchanged);
            let source = match key.and_then(|key| self.kept_sources.get(key)) {
                Some(kept) => kept.clone(),
                None => source.filter(|_| column.is_as_stored).map(String::from),
            };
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
                Arc::new(StringArray::from_iter(
                    rows.iter().map(|row| row.1.as_ref()),
                )),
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
        let lacks_position = match origin {
            Origin::Unchanged => false,
            Origin::Changed => !position.is_empty(),
            Origin::Literal | Origin::Unknown => self.chunked.contains(key),
        };
        if lacks_position {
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

/// Whether some variable of a row has the dimension `dim`.
fn has_dimension(columns: &[(Field, ArrayRef)], row: usize, dim: &str) -> bool {
    let present = columns.iter().filter(|(_, column)| column.is_valid(row));
    let mut names = present.filter_map(|(_, column)| {
        let names = column.as_struct_opt()?.column_by_name(DIM_NAMES)?;
        Some(names.as_list_opt::<i32>()?.value(row))
    });
    names.any(|names| {
        names
            .as_string_opt::<i32>()
            .is_some_and(|it| it.iter().any(|name| name == Some(dim)))
    })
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
