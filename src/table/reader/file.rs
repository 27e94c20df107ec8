//! The wanted leaves within one data file.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use futures::future::try_join_all;
use futures::{StreamExt, try_join};
use lance_core::datatypes::{Field as LanceField, Schema as LanceSchema};
use lance_encoding::decoder::{ColumnInfo, FilterExpression};
use lance_file::reader::{FileReader, ReaderProjection};
use lance_io::ReadBatchParams;
use lance_table::format::{DataFile, Fragment};

use super::footer::{Access, Opened};
use super::io::FileIo;
use super::page_levels::read_boundaries;
use super::ranges::{count, within};
use super::whole_values::WholeValues;
use crate::table::schema::encoding::noted_memory;
use crate::table::schema::{TableSchema, assemble, leaf_ids};
use crate::{Error, Result};

pub(super) struct FileLeaves {
    io: FileIo,
    reader: FileReader,
    /// Its columns are numbered as `reader` knows them, which has no others.
    projection: ReaderProjection,
    /// The same leaves, shared out between our decoder and Lance's.
    values: Vec<WholeValues>,
    others: ReaderProjection,
    /// Lance reads from one of these rows up to the next at most. The first is 0.
    boundaries: Vec<u64>,
}

impl FileLeaves {
    /// The parts of a fragment's files that hold leaves of `schema`.
    pub async fn open_all(
        access: Access<'_>,
        table_schema: &TableSchema,
        fragment: &Fragment,
        schema: &Schema,
    ) -> Result<Vec<Self>> {
        let mut parts = Vec::new();
        for file in &fragment.files {
            let fields = schema.fields().iter();
            let columns =
                fields.filter_map(|field| Some((field, table_schema.stored_field(field.name())?)));
            if let Some(projection) = project(file, columns.collect()) {
                parts.push(Self::open(access, file, fragment.physical_rows, projection).await?);
            }
        }
        Ok(parts)
    }

    pub async fn open(
        access: Access<'_>,
        file: &DataFile,
        rows: Option<usize>,
        mut projection: ReaderProjection,
    ) -> Result<Self> {
        let opened = access.open(file, rows).await?;
        let (values, mut others) = WholeValues::split(&opened, &projection);
        let Opened { io, metadata } = opened;
        let mut leaves = projection.column_indices.clone();
        leaves.sort_unstable();
        for index in (projection.column_indices.iter_mut()).chain(&mut others.column_indices) {
            *index = leaves.partition_point(|leaf| leaf < index) as u32;
        }
        let lacking = || Error::Format("its footer lacks a column that is wanted".into());
        let metadata = async { metadata.for_lance(&leaves).ok_or_else(lacking) };
        let metadata = Arc::new(io.guarded(metadata).await?);
        let columns = metadata.column_infos.iter();
        let mut boundaries = vec![0, u64::MAX];
        boundaries.extend(columns.flat_map(|column| read_boundaries(column)));
        boundaries.sort_unstable();
        boundaries.dedup();
        let caches = access.store.session().caches();
        let reader = FileReader::try_open_with_file_metadata(
            Arc::new(io.clone()),
            io.file.path.clone(),
            // Without a projection, Lance would copy the whole schema of the file.
            Some(projection.clone()),
            Default::default(),
            metadata,
            if io.blocks.is_some() {
                &caches.checked_lance_pages
            } else {
                &caches.lance_pages
            },
            Default::default(),
        );
        Ok(Self {
            reader: io.guarded(async { Ok(reader.await?) }).await?,
            io,
            projection,
            values,
            others,
            boundaries,
        })
    }

    /// The wanted leaves of the rows in `ranges`, of which there is at least one, in parts.
    async fn read(&self, ranges: &[Range<u64>]) -> Result<Vec<RecordBatch>> {
        let others = async {
            match self.others.column_indices.is_empty() {
                true => Ok(None),
                false => self.read_by_lance(ranges, &self.others).await.map(Some),
            }
        };
        let values = try_join_all(self.values.iter().map(|values| values.read(ranges)));
        let (others, values) = try_join!(others, values)?;
        Ok(match values.into_iter().collect::<Option<Vec<_>>>() {
            Some(values) => others.into_iter().chain(values).collect(),
            None => vec![self.read_by_lance(ranges, &self.projection).await?],
        })
    }

    async fn read_by_lance(
        &self,
        ranges: &[Range<u64>],
        leaves: &ReaderProjection,
    ) -> Result<RecordBatch> {
        let read = async {
            let mut batches = Vec::new();
            for (_, ranges) in within(&self.boundaries, ranges) {
                let rows = count(&ranges) as u32;
                let ranges = ReadBatchParams::Ranges(ranges.into());
                let all = FilterExpression::no_filter();
                let leaves = Some(leaves.clone());
                let mut tasks = self.reader.read_tasks(ranges, rows, leaves, all).await?;
                while let Some(task) = tasks.next().await {
                    batches.push(task.task.await?);
                }
            }
            let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
            match batches.as_slice() {
                _ if rows as u64 != count(ranges) || rows == 0 => {
                    Err(Error::Format("rows are missing".into()))
                }
                [only] => Ok(only.clone()),
                _ => Ok(arrow::compute::concat_batches(
                    &batches[0].schema(),
                    &batches,
                )?),
            }
        };
        self.io.guarded(read).await
    }

    /// For each wanted leaf, its field id and about its size in memory, unless it is small.
    pub fn leaf_bytes(&self) -> impl Iterator<Item = (i32, u64)> {
        let ids = self.projection.schema.fields.iter().flat_map(leaf_ids);
        let metadata = self.reader.metadata();
        let bytes = self.projection.column_indices.iter().map(|index| {
            let column = &metadata.column_infos[*index as usize];
            let noted = noted_memory(&metadata.file_schema, column.index);
            bytes_on_disk(column).max(noted.unwrap_or(0))
        });
        ids.zip(bytes)
    }
}

/// The bytes of the pages of one leaf.
pub(super) fn bytes_on_disk(column: &ColumnInfo) -> u64 {
    let pages = column.page_infos.iter();
    let buffers = pages.flat_map(|page| page.buffer_offsets_and_sizes.iter());
    buffers.map(|(_, size)| size).sum()
}

/// The leaves of the wanted `columns` that `file` holds, under the columns' real names.
pub(super) fn project(
    file: &DataFile,
    columns: Vec<(&FieldRef, &LanceField)>,
) -> Option<ReaderProjection> {
    // Scanning the ids beats building a map, unless many columns are wanted.
    let by_id: Option<HashMap<i32, usize>> =
        (columns.len() > 16).then(|| file.fields.iter().copied().zip(0..).collect());
    let column_of = |id: i32| {
        let at = match &by_id {
            Some(by_id) => *by_id.get(&id)?,
            None => file.fields.iter().position(|&held| held == id)?,
        };
        u32::try_from(*file.column_indices.get(at)?).ok()
    };
    let mut column_indices = Vec::new();
    let columns = (columns.into_iter())
        .filter_map(|(wanted, stored)| prune(stored, wanted, &column_of, &mut column_indices));
    let fields: Vec<_> = columns.collect();
    (!fields.is_empty()).then(|| ReaderProjection {
        schema: Arc::new(LanceSchema {
            fields,
            metadata: HashMap::new(),
        }),
        column_indices,
    })
}

fn prune(
    stored: &LanceField,
    wanted: &Field,
    column_of: &impl Fn(i32) -> Option<u32>,
    column_indices: &mut Vec<u32>,
) -> Option<LanceField> {
    let DataType::Struct(wanted_children) = wanted.data_type() else {
        let columns = leaf_ids(stored).into_iter().map(column_of);
        column_indices.extend(columns.collect::<Option<Vec<_>>>()?);
        return Some(stored.clone());
    };
    let children = wanted_children.iter().filter_map(|wanted| {
        let stored = (stored.children.iter()).find(|child| child.name == *wanted.name())?;
        prune(stored, wanted, column_of, column_indices)
    });
    let children: Vec<_> = children.collect();
    (!children.is_empty()).then(|| LanceField {
        name: wanted.name().clone(),
        children,
        metadata: HashMap::new(),
        logical_type: stored.logical_type.clone(),
        encoding: stored.encoding.clone(),
        dictionary: None,
        ..*stored
    })
}

pub(super) async fn read_files(
    files: &[FileLeaves],
    schema: &SchemaRef,
    ranges: &[Range<u64>],
) -> Result<RecordBatch> {
    let rows = count(ranges) as usize;
    let files = if rows == 0 { &[] } else { files };
    let parts = try_join_all(files.iter().map(|file| file.read(ranges))).await?;
    assemble(&parts.concat(), schema, rows)
}
