//! Data files that are written, and wait for a commit.

use std::collections::HashSet;
use std::num::NonZero;

use arrow::datatypes::SchemaRef;
use lance_table::format::{DataFile, Fragment};
use serde::{Deserialize, Serialize};

use super::format::FileFormat;
use crate::Result;
use crate::table::schema::agreed::AgreedByVariable;
use crate::table::schema::{ColumnMarks, DimensionLists, Settings, TableSchema, leaf_ids};
use crate::table::store::FILE_VERSION;

/// What one writer has written, for another to commit: see
/// [`Writer::stage`](crate::table::Writer::stage). It holds no values, and can be serialized.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Staged {
    pub(crate) files: Vec<StagedFile>,
    pub(crate) beyond_float: HashSet<String>,
}

/// One data file. Its leaves are known by path and type; they get field ids at the commit.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct StagedFile {
    pub name: String,
    pub bytes: u64,
    pub rows: u64,
    /// Its columns in the file's order, stats included.
    #[serde(with = "ipc")]
    pub schema: SchemaRef,
    /// Whether it was written for a table with stats.
    pub stats: bool,
    pub dims: DimensionLists,
    #[serde(default)]
    pub agreed: AgreedByVariable,
    /// Those of its writer's columns, which hold for its rows.
    #[serde(default)]
    pub marks: ColumnMarks,
}

impl StagedFile {
    /// The manifest's entry for this file, given a field id for each of its leaves.
    pub fn data_file(&self, ids: Vec<i32>) -> DataFile {
        let columns = (0..ids.len() as i32).collect();
        DataFile::new(
            &self.name,
            ids,
            columns,
            FILE_VERSION,
            NonZero::new(self.bytes),
            None,
        )
    }

    /// A fragment of this file's rows, still without an id.
    pub fn fragment(&self, files: Vec<DataFile>) -> Fragment {
        Fragment {
            files,
            physical_rows: Some(self.rows as usize),
            ..Fragment::new(0)
        }
    }

    /// This file as if it were a table of its own, so that it can be read.
    pub fn alone(&self) -> Result<(TableSchema, Fragment)> {
        let format = FileFormat::new(Settings::default(), Default::default(), None);
        let mut stored = format.settings.empty_schema();
        stored.fields = format.file_schema(&self.schema)?.fields;
        let ids = stored.fields.iter().flat_map(leaf_ids).collect();
        Ok((
            TableSchema::new(stored)?,
            self.fragment(vec![self.data_file(ids)]),
        ))
    }
}

/// A schema as the bytes of an Arrow stream without batches.
mod ipc {
    use arrow::datatypes::SchemaRef;
    use arrow::ipc::reader::StreamReader;
    use arrow::ipc::writer::StreamWriter;
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

    pub fn serialize<S: Serializer>(schema: &SchemaRef, serializer: S) -> Result<S::Ok, S::Error> {
        let bytes = StreamWriter::try_new(Vec::new(), schema).and_then(StreamWriter::into_inner);
        bytes.map_err(ser::Error::custom)?.serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SchemaRef, D::Error> {
        let bytes = Vec::<u8>::deserialize(deserializer)?;
        let reader = StreamReader::try_new(bytes.as_slice(), None);
        Ok(reader.map_err(de::Error::custom)?.schema())
    }
}
