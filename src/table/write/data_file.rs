//! Writes batches as one Lance data file, with its checksum in its name.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll};

use arrow::array::{Array, ArrayRef, AsArray, ListArray, RecordBatch, StructArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use async_trait::async_trait;
use bytes::Bytes;
use lance_core::datatypes::Schema as LanceSchema;
use lance_file::version::ConcreteFileVersion;
use lance_file::versions::create_writer;
use lance_file::writer::FileWriterOptions;
use lance_io::object_writer::WriteResult;

use super::StagedFile;
use super::buffer::row_bytes;
use super::join::join;
use crate::Result;
use crate::table::dims::{self, DimensionLists};
use crate::table::fit::batch_of;
use crate::table::layout::{self, Settings};
use crate::table::reader::BATCH_BYTES;
use crate::table::store::{Litter, Store};
use crate::table::{ColumnOptions, Table, encoding, names, runtime, stats};

/// The first version in which a struct can gain fields.
pub(crate) const FILE_VERSION: ConcreteFileVersion = ConcreteFileVersion::V2_2;

/// The CRC-32 in the name of a data file that we wrote: `<32 hex digits>-crc<8 hex digits>.lance`.
pub(crate) fn checksum_in_name(name: &str) -> Option<u32> {
    let (_, checksum) = name.strip_suffix(".lance")?.split_once("-crc")?;
    u32::from_str_radix(checksum, 16).ok()
}

/// How the data files of one table are written.
#[derive(Debug, Clone)]
pub(crate) struct FileFormat {
    pub settings: Settings,
    /// For columns that the table does not have yet.
    column_options: HashMap<String, ColumnOptions>,
    table: Option<Table>,
}

impl FileFormat {
    pub fn new(
        settings: Settings,
        column_options: HashMap<String, ColumnOptions>,
        table: Option<Table>,
    ) -> Self {
        Self {
            settings,
            column_options,
            table,
        }
    }

    pub fn for_table(table: &Table, column_options: HashMap<String, ColumnOptions>) -> Self {
        Self::new(
            table.layout().settings.clone(),
            column_options,
            Some(table.clone()),
        )
    }

    /// A column keeps the options that it was added with.
    pub fn options(&self, column: &str) -> ColumnOptions {
        let stored = self
            .table
            .as_ref()
            .and_then(|table| table.layout().stored_field(column));
        match (stored, self.column_options.get(column)) {
            (Some(stored), _) => ColumnOptions::of(stored),
            (None, Some(own)) => own.over(&self.settings.defaults),
            (None, None) => self.settings.defaults.clone(),
        }
    }

    pub fn file_schema(&self, schema: &Schema) -> Result<LanceSchema> {
        let mut next_id = 0;
        let fields = schema.fields().iter().map(|field| {
            let mut column = layout::new_column(field, &self.options(field.name()))?;
            encoding::tune(&mut column);
            layout::number(&mut column, -1, &mut next_id);
            Ok(column)
        });
        Ok(LanceSchema {
            fields: fields.collect::<Result<_>>()?,
            metadata: HashMap::new(),
        })
    }
}

/// Writes `batches` under `schema`, which holds all their leaves, and adds the stats.
pub(crate) async fn write_file(
    store: &Store,
    format: &FileFormat,
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
    litter: &Litter,
) -> Result<StagedFile> {
    let with_stats = format.settings.stats;
    let prepared = runtime::run_blocking(move || Prepared::new(&schema, batches, with_stats));
    let Prepared {
        schema,
        batches,
        dims,
    } = prepared.await?;
    let rows = batches.iter().map(|batch| batch.num_rows() as u64).sum();
    let file_schema = format.file_schema(&schema)?;
    let (content, checksum) = runtime::run(encode(file_schema, batches))
        .await
        .map_err(|error| store.error("encode a data file", error))?;
    let name = format!("{}-crc{checksum:08x}.lance", uuid::Uuid::new_v4().simple());
    let bytes = content.iter().map(|piece| piece.len() as u64).sum();
    store.put(&store.data_file(&name), content, litter).await?;
    Ok(StagedFile {
        name,
        bytes,
        rows,
        schema,
        stats: with_stats,
        dims,
    })
}

/// The batches of a file as Lance is to get them.
struct Prepared {
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
    dims: DimensionLists,
}

impl Prepared {
    fn new(content: &SchemaRef, batches: Vec<RecordBatch>, with_stats: bool) -> Result<Self> {
        let content = match content.fields().is_empty() {
            true => Arc::new(Schema::new(vec![Field::new(
                names::PLACEHOLDER,
                DataType::Boolean,
                true,
            )])),
            false => content.clone(),
        };
        let stats = content
            .fields()
            .iter()
            .filter_map(|field| stats::field(field));
        let fields = content
            .fields()
            .iter()
            .cloned()
            .chain(stats.filter(|_| with_stats).map(Arc::new));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let mut dims = DimensionLists::new();
        let finish = |batch: RecordBatch| {
            dims::collect(&batch, &mut dims);
            let mut columns = batch
                .columns()
                .iter()
                .map(without_null_children)
                .collect::<Result<Vec<_>>>()?;
            for (field, column) in content
                .fields()
                .iter()
                .zip(batch.columns())
                .filter(|_| with_stats)
            {
                columns.extend(stats::compute(field, column)?);
            }
            batch_of(schema.clone(), columns, batch.num_rows())
        };
        let batches = regroup(&content, batches)?
            .into_iter()
            .map(finish)
            .collect::<Result<_>>()?;
        Ok(Self {
            schema,
            batches,
            dims,
        })
    }
}

/// Batches of `schema` and of about the usual size, since Lance is slow on small ones and makes
/// one page of a large one. But where a struct has null rows, Lance can write a file from
/// several batches that it cannot read back, so then there is only one.
fn regroup(schema: &SchemaRef, batches: Vec<RecordBatch>) -> Result<Vec<RecordBatch>> {
    let structs = || {
        schema
            .fields()
            .iter()
            .filter(|field| field.data_type().is_nested())
    };
    let is_whole = |batch: &RecordBatch| {
        let columns = batch.columns().iter();
        let whole =
            columns.filter(|column| column.data_type().is_nested() && column.null_count() == 0);
        whole.count() == structs().count()
    };
    if !batches.iter().all(is_whole) {
        return Ok(vec![join(batches, schema)?]);
    }
    let limit = BATCH_BYTES as u64;
    let mut groups: Vec<Vec<RecordBatch>> = vec![Vec::new()];
    let mut size = 0;
    for batch in batches {
        let mut start = 0;
        let weights = row_bytes(&batch);
        for (row, bytes) in weights.iter().enumerate() {
            size += bytes;
            let (end, is_full) = (row + 1, size >= limit);
            if is_full || end == weights.len() {
                let last = groups.len() - 1;
                groups[last].push(match end - start == weights.len() {
                    true => batch.clone(),
                    false => batch.slice(start, end - start),
                });
                start = end;
            }
            // Starting anew at a batch's end saves a copy where input comes near the usual size.
            if is_full || (end == weights.len() && size >= limit / 2) {
                groups.push(Vec::new());
                size = 0;
            }
        }
    }
    let groups = groups.into_iter().filter(|group| !group.is_empty());
    groups.map(|group| join(group, schema)).collect()
}

/// Lance refuses nulls in a child that is not nullable, even below a null struct. There, lists
/// are empty and all attributes are null, so only the marks have to go.
fn without_null_children(column: &ArrayRef) -> Result<ArrayRef> {
    let Some(parent) = column
        .as_struct_opt()
        .filter(|parent| parent.null_count() > 0)
    else {
        return Ok(column.clone());
    };
    let (fields, mut children, nulls) = parent.clone().into_parts();
    for (_, child) in fields
        .iter()
        .zip(&mut children)
        .filter(|(field, _)| !field.is_nullable())
    {
        if let Some(list) = child.as_list_opt::<i32>() {
            let (item, offsets, values, _) = list.clone().into_parts();
            *child = Arc::new(ListArray::try_new(item, offsets, values, None)?);
        } else if let Some(attrs) = child.as_struct_opt() {
            let (fields, arrays, _) = attrs.clone().into_parts();
            *child = Arc::new(StructArray::try_new(fields, arrays, None)?);
        }
    }
    Ok(Arc::new(StructArray::try_new(fields, children, nulls)?))
}

/// Encodes in memory, because the name of the file depends on all its bytes.
async fn encode(schema: LanceSchema, batches: Vec<RecordBatch>) -> Result<(Vec<Bytes>, u32)> {
    let output = Output::default();
    let options = FileWriterOptions {
        // We hold the arrays until the file is done anyway.
        keep_original_array: Some(true),
        ..Default::default()
    };
    let stored: Vec<_> = schema
        .fields
        .iter()
        .map(|field| field.name.clone())
        .collect();
    let mut writer = create_writer(FILE_VERSION, Box::new(output.clone()), schema, options)?;
    for batch in batches {
        let fields = batch.schema_ref().fields().iter().zip(&stored);
        let fields = fields.map(|(field, name)| Field::clone(field).with_name(name));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        writer
            .write_batch(&batch_of(
                schema,
                batch.columns().to_vec(),
                batch.num_rows(),
            )?)
            .await?;
    }
    writer.finish().await?;
    let Written {
        pieces, checksum, ..
    } = output.with(std::mem::take);
    Ok((
        pieces.into_iter().map(Bytes::from).collect(),
        checksum.finalize(),
    ))
}

#[derive(Default)]
struct Written {
    pieces: Vec<Vec<u8>>,
    size: usize,
    checksum: crc32fast::Hasher,
}

#[derive(Clone, Default)]
struct Output(Arc<Mutex<Written>>);

impl Output {
    fn with<T>(&self, work: impl FnOnce(&mut Written) -> T) -> T {
        work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl tokio::io::AsyncWrite for Output {
    fn poll_write(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<std::io::Result<usize>> {
        const PIECE: usize = 1 << 20;
        self.with(|written| {
            written.size += bytes.len();
            written.checksum.update(bytes);
            match written.pieces.last_mut() {
                Some(last) if last.len() + bytes.len() <= PIECE => last.extend_from_slice(bytes),
                _ => written.pieces.push(bytes.to_vec()),
            }
        });
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<std::io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<std::io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

#[async_trait]
impl lance_io::traits::Writer for Output {
    async fn tell(&mut self) -> lance::Result<usize> {
        Ok(self.with(|written| written.size))
    }

    async fn shutdown(&mut self) -> lance::Result<WriteResult> {
        let size = self.with(|written| written.size);
        Ok(WriteResult { size, e_tag: None })
    }
}
