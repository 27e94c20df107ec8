//! The plan node of `nd_attributes`: one row per attribute of each dataset.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch, StringArray};
use arrow::buffer::NullBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::common::{Result as DataFusionResult, project_schema};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::coop::make_cooperative;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::scan::leaf_properties;
use crate::nd::{ATTRS, GLOBAL_ATTRS, batch_of};
use crate::table::Table;
use crate::table::names::KEY;
use crate::table::reader::BATCH_BYTES;
use crate::table::scan::{Chunk, ChunkSize, READ_AHEAD, RowRange, ScanCounters, Selection, Stored};
use crate::table::schema::Leaves;
use crate::{Error, Result};

/// The most datasets that are read at once.
const CHUNK_ROWS: usize = 1 << 13;

/// A variable, or none for the dataset itself, and the name of one of its attributes.
pub(crate) type Attribute = (Option<String>, String);

/// All that decides the rows, beside the table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct AttributesScan {
    pub partitions: Vec<Vec<RowRange>>,
    pub attributes: Vec<Attribute>,
    pub projection: Option<Vec<usize>>,
}

#[derive(Clone, Debug)]
pub(crate) struct AttributesExec {
    pub table: Arc<Table>,
    pub scan: Arc<AttributesScan>,
    properties: Arc<PlanProperties>,
}

/// The attributes of some datasets.
struct Texts {
    numbers: Vec<i64>,
    keys: Option<StringArray>,
    /// Each with its position in the scan's list.
    values: Vec<(usize, StringArray)>,
}

impl AttributesExec {
    pub fn columns() -> SchemaRef {
        let text = |name, nullable| Field::new(name, DataType::Utf8, nullable);
        Arc::new(Schema::new(vec![
            Field::new("_dataset", DataType::Int64, false),
            text("_key", true),
            text("variable", true),
            text("name", false),
            text("value", false),
        ]))
    }

    pub fn new(table: Arc<Table>, scan: AttributesScan) -> Result<Self> {
        let schema = project_schema(&Self::columns(), scan.projection.as_ref())?;
        Ok(Self {
            properties: leaf_properties(schema, scan.partitions.len()),
            table,
            scan: scan.into(),
        })
    }

    /// The rows of `range`, each chunk with the leaves to read of it.
    async fn chunks(&self, range: RowRange) -> Result<Vec<(Chunk, SchemaRef)>> {
        let held: HashSet<_> = self
            .table
            .fragment_variables(range.fragment)
            .into_iter()
            .collect();
        let mut leaves = Leaves::default();
        for (variable, name) in &self.scan.attributes {
            match variable {
                None => leaves.add(&[GLOBAL_ATTRS, name]),
                Some(variable) if held.contains(variable) => leaves.add(&[variable, ATTRS, name]),
                Some(_) => {}
            }
        }
        if leaves == Leaves::default() {
            return Ok(Vec::new());
        } else if self.schema().index_of("_key").is_ok() {
            leaves.add(&[KEY]);
        }
        let size = ChunkSize {
            rows: CHUNK_ROWS,
            bytes: BATCH_BYTES,
        };
        let (all, leaves) = (
            Arc::new(Selection::default()),
            leaves.schema(&self.table.schema()),
        );
        let counters = ScanCounters::default();
        let chunks = all.candidates(
            &self.table,
            vec![range],
            leaves.clone(),
            size,
            None,
            &counters,
        );
        chunks.map_ok(|it| (it, leaves.clone())).try_collect().await
    }

    async fn read(&self, chunk: &Chunk, leaves: &SchemaRef) -> Result<Texts> {
        let (table, counters) = (&self.table, &ScanCounters::default());
        let batch = chunk.read(table, leaves, counters).await?;
        let mut values = Vec::new();
        for (at, (variable, name)) in self.scan.attributes.iter().enumerate() {
            let Some(owner) = batch.column_by_name(variable.as_deref().unwrap_or(GLOBAL_ATTRS))
            else {
                continue;
            };
            let attrs = match variable {
                Some(_) => &owner.as_struct()[ATTRS],
                None => owner,
            };
            if let Some(column) = attrs.as_struct().column_by_name(name) {
                let nulls = NullBuffer::union(owner.nulls(), column.logical_nulls().as_ref());
                if nulls.as_ref().is_none_or(|it| it.null_count() < it.len()) {
                    values.push((at, as_text(column, nulls)?));
                }
            }
        }
        let keys = batch
            .column_by_name(KEY)
            .map(|it| cast(it, &DataType::Utf8));
        let stored = Stored {
            table,
            chunk,
            counters,
        };
        Ok(Texts {
            numbers: stored.numbers().collect(),
            keys: keys.transpose()?.map(|it| it.as_string().clone()),
            values,
        })
    }

    /// The rows of `texts`, dataset by dataset.
    fn batches(self, texts: Texts, size: usize) -> impl Iterator<Item = Result<RecordBatch>> {
        let width = texts.values.len();
        let mut pairs =
            (0..texts.numbers.len()).flat_map(move |row| (0..width).map(move |at| (row, at)));
        std::iter::from_fn(move || {
            let present = pairs
                .by_ref()
                .filter(|(row, at)| texts.values[*at].1.is_valid(*row));
            let present: Vec<_> = present.take(size).collect();
            (!present.is_empty()).then(|| self.batch(&texts, &present))
        })
    }

    /// Each of `pairs` is a dataset and one of the `values` of `texts`.
    fn batch(&self, texts: &Texts, pairs: &[(usize, usize)]) -> Result<RecordBatch> {
        let schema = self.schema();
        let column = |name: &str| -> ArrayRef {
            if name == "_dataset" {
                let numbers = pairs.iter().map(|(row, _)| texts.numbers[*row]);
                return Arc::new(Int64Array::from_iter_values(numbers));
            }
            let text = |&(row, at): &(usize, usize)| {
                let (position, values) = &texts.values[at];
                let (variable, own) = &self.scan.attributes[*position];
                match name {
                    "_key" => texts
                        .keys
                        .as_ref()
                        .filter(|it| it.is_valid(row))
                        .map(|it| it.value(row)),
                    "variable" => variable.as_deref(),
                    "name" => Some(own.as_str()),
                    _ => Some(values.value(row)),
                }
            };
            Arc::new(pairs.iter().map(text).collect::<StringArray>())
        };
        let columns = schema.fields().iter().map(|it| column(it.name())).collect();
        batch_of(schema, columns, pairs.len())
    }
}

fn as_text(column: &ArrayRef, nulls: Option<NullBuffer>) -> Result<StringArray> {
    if let Some(texts) = column
        .as_string_opt::<i32>()
        .filter(|it| it.nulls() == nulls.as_ref())
    {
        return Ok(texts.clone());
    }
    let formatter = ArrayFormatter::try_new(column, &FormatOptions::default())?;
    let is_valid = |row| nulls.as_ref().is_none_or(|it| it.is_valid(row));
    let text = |row| is_valid(row).then(|| formatter.value(row).try_to_string());
    Ok((0..column.len())
        .map(|row| text(row).transpose())
        .collect::<Result<_, _>>()?)
}

impl ExecutionPlan for AttributesExec {
    fn name(&self) -> &str {
        "NdAttributesExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn ExecutionPlan>>,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> DataFusionResult<SendableRecordBatchStream> {
        let ranges = self.scan.partitions.get(partition).cloned();
        let ranges = ranges.ok_or_else(|| Error::Internal(format!("no partition {partition}")))?;
        let (node, size) = (self.clone(), context.session_config().batch_size());
        let chunks = stream::iter(ranges).map(move |range| {
            let node = node.clone();
            (node.table.runtime())
                .run(async move { Ok(stream::iter(node.chunks(range).await?).map(Ok)) })
        });
        let (node, ahead) = (self.clone(), self.table.fragments_at_once(READ_AHEAD));
        let reads = chunks
            .buffered(ahead)
            .try_flatten()
            .map_ok(move |(chunk, leaves)| {
                let node = node.clone();
                node.table.runtime().run(async move {
                    let texts = node.read(&chunk, &leaves).await?;
                    Ok(stream::iter(node.batches(texts, size)))
                })
            });
        let batches = reads
            .try_buffered(ahead)
            .try_flatten()
            .map_err(|it: Error| it.into());
        let batches = RecordBatchStreamAdapter::new(self.schema(), batches.boxed());
        Ok(make_cooperative(Box::pin(batches)))
    }
}

impl DisplayAs for AttributesExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let (uri, version) = (self.table.location(), self.table.version());
        let count = self.scan.attributes.len();
        match format {
            DisplayFormatType::TreeRender => {
                write!(f, "uri={uri}\nversion={version}\nattributes={count}")
            }
            _ => write!(
                f,
                "{}: uri={uri}, version={version}, attributes={count}",
                self.name()
            ),
        }
    }
}
