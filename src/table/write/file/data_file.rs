//! Writes batches as one Lance data file.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, RecordBatch, StructArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};

use super::encode::{Encoded, encode};
use super::format::FileFormat;
use super::join::join;
use super::staged::StagedFile;
use crate::Result;
use crate::nd::{batch_of, row_bytes};
use crate::table::reader::{BATCH_BYTES, read_back};
use crate::table::schema::agreed::{self, AgreedByVariable};
use crate::table::schema::{ColumnMarks, DimensionLists, dims, leaf_ids, names, stats};
use crate::table::store::{Litter, Store};

/// A batch with this much for each column is not worth joining with another.
const BYTES_PER_COLUMN: u64 = 128 << 10;

/// Writes `batches` under `schema`, which holds all their leaves, and adds the stats.
pub(crate) async fn write_file(
    store: &Store,
    format: &FileFormat,
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
    litter: &Litter,
) -> Result<StagedFile> {
    let prepared = Prepared::start(store, format, schema, batches).await?;
    prepared.write(store, format, litter).await
}

/// The same for rows that a table holds already, and whose old file may then be removed. The new
/// one is read back from storage, and compared with them.
pub(crate) async fn rewrite_file(
    store: &Store,
    format: &FileFormat,
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
    litter: &Litter,
) -> Result<StagedFile> {
    let prepared = Prepared::start(store, format, schema, batches).await?;
    let batches = prepared.batches.clone();
    let file = prepared.write(store, format, litter).await?;
    let stored = format.file_schema(&file.schema)?;
    let ids = stored.fields.iter().flat_map(leaf_ids).collect();
    read_back(store, &file.data_file(ids), &stored, &batches).await?;
    Ok(file)
}

/// The batches of a file as Lance is to get them.
struct Prepared {
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
    dims: DimensionLists,
    agreed: AgreedByVariable,
}

impl Prepared {
    async fn start(
        store: &Store,
        format: &FileFormat,
        schema: SchemaRef,
        batches: Vec<RecordBatch>,
    ) -> Result<Self> {
        let with_stats = format.settings.stats;
        store
            .runtime()
            .run_blocking(move || Self::new(&schema, batches, with_stats))
            .await
    }

    async fn write(
        self,
        store: &Store,
        format: &FileFormat,
        litter: &Litter,
    ) -> Result<StagedFile> {
        let rows = self
            .batches
            .iter()
            .map(|batch| batch.num_rows() as u64)
            .sum();
        let file_schema = format.file_schema(&self.schema)?;
        let Encoded { name, content } = store
            .runtime()
            .run(encode(store.runtime(), file_schema, self.batches))
            .await
            .map_err(|error| store.error("encode a data file", error))?;
        let bytes = content.iter().map(|piece| piece.len() as u64).sum();
        litter.put(&store.data_file(&name), content).await?;
        Ok(StagedFile {
            name,
            bytes,
            rows,
            schema: self.schema,
            stats: format.settings.stats,
            dims: self.dims,
            agreed: self.agreed,
            marks: ColumnMarks::new(),
        })
    }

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
        let (mut dims, mut agreed) = (DimensionLists::new(), AgreedByVariable::new());
        let finish = |batch: RecordBatch| {
            dims::collect(&batch, &mut dims);
            agreed::collect(&batch, &mut agreed)?;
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
            agreed,
        })
    }
}

/// Batches of `schema` and of at most the usual size: each costs time in every leaf, but a large one
/// would become one large page.
fn regroup(schema: &SchemaRef, batches: Vec<RecordBatch>) -> Result<Vec<RecordBatch>> {
    let limit = BATCH_BYTES as u64;
    let enough = (schema.fields().len() as u64 * BYTES_PER_COLUMN).min(limit / 2);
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
            // Starting anew at a batch's end saves a copy.
            if is_full || (end == weights.len() && size >= enough) {
                groups.push(Vec::new());
                size = 0;
            }
        }
    }
    let groups = groups.into_iter().filter(|group| !group.is_empty());
    groups.map(|group| join(&group, schema)).collect()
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
