//! Decides which rows of a write keep their keys.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, RecordBatch, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema};
use flate2::read::ZlibDecoder;
use serde::Deserialize;

use super::origin::{KeyColumn, Origin};
use crate::nd::convert::Amended;
use crate::nd::row::{NullRow, decode_batch};
use crate::nd::{Column, GLOBAL_ATTRS, batch_of};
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
    kept_sources: Option<HashMap<String, Option<String>>>,
}

/// The dataset that has a key. It has no positions unless it is in chunks.
struct Holder {
    source: Option<String>,
    sizes: Vec<(String, u64)>,
    /// With the number of cells that each has, along the dimensions that were cut.
    positions: HashMap<Position, u64>,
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
        self.kept_sources = Some(table.sources().await?.into_iter().collect());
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
        for (
            key,
            Holder {
                sizes, positions, ..
            },
        ) in &self.given
        {
            let cells: u64 = sizes.iter().map(|it| it.1).product();
            if !sizes.is_empty() && positions.values().sum::<u64>() < cells {
                return Err(Error::InvalidArgument(format!(
                    "with replace_keys the query needs all chunks of '{key}', or the others would \
                     be lost; choose datasets by _key. Nothing was written"
                )));
            }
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
            let cells = position.keys().map(|dim| dimension_size(written, row, dim));
            let keeps = key.zip(cells.product()).is_some_and(|(key, cells)| {
                !key.is_empty() && self.give(key, source, (position, cells), origin)
            });
            self.any_offered |= key.is_some();
            self.keyless += u64::from(!keeps);
            let record = match origin {
                Origin::Unchanged => record.map(Arc::from),
                Origin::Changed if keeps && self.kept_sources.is_some() => {
                    followed(record, written, row, &column.unchanged)?
                }
                _ => None,
            };
            let source = match key.and_then(|key| self.kept_sources.as_ref()?.get(key)) {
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
                Arc::new(BinaryArray::from_iter(
                    rows.iter().map(|row| row.2.as_ref()),
                )),
            ),
        ])
    }

    /// Whether this row gets `key`.
    fn give(
        &mut self,
        key: &str,
        source: Option<&str>,
        (position, cells): (Position, u64),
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
                        .then_some((position, cells))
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
                    && holder.positions.insert(position, cells).is_none()
            }
        }
    }
}

/// The size of `dim` in a row, if some variable has it.
fn dimension_size(columns: &[(Field, ArrayRef)], row: usize, dim: &str) -> Option<u64> {
    let variables = columns
        .iter()
        .filter(|(field, _)| field.name() != GLOBAL_ATTRS);
    let sizes = variables.filter_map(|(_, array)| {
        let column = Column::new(array).ok().filter(|it| it.is_present(row))?;
        let axis = column.names(row).position(|name| name == dim)?;
        column.sizes(row).get(axis).copied()
    });
    sizes.max().map(u64::from)
}

/// The record for a row that a query has changed, so that its other columns come back as before.
fn followed(
    record: Option<&[u8]>,
    written: &[(Field, ArrayRef)],
    row: usize,
    unchanged: &[String],
) -> Result<Option<Arc<[u8]>>> {
    let Some(mut record) = Amended::of(record)? else {
        return Ok(None);
    };
    let columns = written.iter().map(|it| (it.0.clone(), it.1.slice(row, 1)));
    let (fields, arrays): (Vec<_>, _) = columns.unzip();
    let batch = batch_of(Schema::new(fields).into(), arrays, 1)?;
    record.follow(&decode_batch(&batch, NullRow::Absent)?[0], unchanged)?;
    record.to_bytes().map(Some)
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
