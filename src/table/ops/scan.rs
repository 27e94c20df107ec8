//! Reads whole datasets in table order.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{FieldRef, Fields, Schema};
use datafusion::logical_expr::execution_props::ExecutionProps;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};

use crate::nd::{self, GLOBAL_ATTRS};
use crate::table::handle::Table;
use crate::table::predicate::{
    Compiler, FunctionInfo, Meaning, Translator, parse_lance_filter, parse_prune,
};
use crate::table::scan::{ChunkSize, READ_AHEAD, RowRange, ScanCounters, Selection};
use crate::table::schema::names::{KEY, RESTORE, is_hidden};
use crate::{Error, Result};

const DEFAULT_SIZE: ChunkSize = ChunkSize {
    rows: 256,
    bytes: 32 << 20,
};

/// The arguments of [`Table::scan`].
#[derive(Clone, Debug, Default)]
pub struct ScanOptions {
    /// The variables to read; all by default. The global attributes are always read.
    pub project: Option<Vec<String>>,
    /// An exact filter in Lance SQL, such as `sst.attrs.units = 'K'`.
    pub filter: Option<String>,
    /// A filter on values, such as `sst.values > 300`, that skips datasets by their stats.
    /// A dataset that is kept need not match.
    pub prune: Option<String>,
    /// The most datasets to return, counted after `filter` and `prune`.
    pub limit: Option<usize>,
    /// The most datasets in a batch; 256 by default.
    pub batch_size: Option<usize>,
    /// The size that a batch aims to stay under; 32 MiB by default.
    pub batch_size_bytes: Option<usize>,
    /// Also read the hidden column of the datasets' [keys](KEY).
    pub keys: bool,
}

impl Table {
    /// Streams datasets in table order, a few batches ahead of the consumer.
    ///
    /// A batch leaves out the variables that its fragment lacks. Bad arguments fail this call,
    /// not the stream.
    pub async fn scan(
        &self,
        options: ScanOptions,
    ) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let size = ChunkSize {
            rows: options.batch_size.unwrap_or(DEFAULT_SIZE.rows),
            bytes: options.batch_size_bytes.unwrap_or(DEFAULT_SIZE.bytes),
        };
        if size.rows == 0 || size.bytes == 0 {
            let message = "batch_size and batch_size_bytes must be above zero";
            return Err(Error::InvalidArgument(message.into()));
        }
        let output = Arc::new(Schema::new(self.projected(&options)?));
        let selection = Arc::new(self.selection(&options)?);
        let (table, counters) = (Arc::new(self.clone()), ScanCounters::default());
        let ranges = self.fragments().iter().enumerate();
        let ranges = ranges.map(|(fragment, info)| RowRange {
            fragment,
            rows: 0..info.rows,
        });
        let limit = options.limit;
        let chunks = selection.candidates(
            &table,
            ranges.collect(),
            output.clone(),
            size,
            limit,
            &counters,
        );

        let reads = chunks.map_ok(move |chunk| {
            let (table, output, counters) = (table.clone(), output.clone(), counters.clone());
            table.runtime().run(async move {
                let fields = output.fields().iter();
                let held = fields.filter(|field| table.fragment_has(chunk.fragment, field.name()));
                let schema = Arc::new(Schema::new(held.cloned().collect::<Fields>()));
                chunk.read(&table, &schema, &counters).await
            })
        });
        let mut left = limit.unwrap_or(usize::MAX);
        let batches = reads.try_buffered(READ_AHEAD).map_ok(move |batch| {
            let batch = batch.slice(0, batch.num_rows().min(left));
            left -= batch.num_rows();
            batch
        });
        Ok(batches.boxed())
    }

    fn projected(&self, options: &ScanOptions) -> Result<Vec<FieldRef>> {
        let project = options.project.as_deref();
        let schema = self.schema();
        let is_variable = |field: &&FieldRef| nd::is_variable(field) && !is_hidden(field.name());
        let variables = || schema.fields().iter().filter(is_variable);
        let mut fields: Vec<FieldRef> = Vec::new();
        for name in project.unwrap_or_default() {
            let field = variables()
                .find(|field| field.name() == name)
                .ok_or_else(|| {
                    Error::InvalidArgument(format!(
                        "project: {} has no variable '{name}'; project takes whole variable names",
                        self.location()
                    ))
                })?;
            if !fields.contains(field) {
                fields.push(field.clone());
            }
        }
        if project.is_none() {
            fields.extend(variables().cloned());
        }
        let extras = [GLOBAL_ATTRS, RESTORE]
            .into_iter()
            .chain(options.keys.then_some(KEY));
        let extras = extras.filter_map(|name| schema.fields().find(name));
        fields.extend(extras.map(|(_, field)| field.clone()));
        Ok(fields)
    }

    fn selection(&self, options: &ScanOptions) -> Result<Selection> {
        let schema = self.schema();
        let compiler = Compiler {
            schema: &schema,
            functions: FunctionInfo::unknown,
            props: &ExecutionProps::new(),
        };
        let translator = Translator {
            schema: &schema,
            has_stats: self.has_stats(),
            meaning: Meaning::Prune,
            functions: compiler.functions,
        };
        let pruning = || {
            let prune = options
                .prune
                .as_deref()
                .map(|text| parse_prune(text, &schema));
            Selection::new(
                &translator.translate(prune.transpose()?.as_slice()),
                &compiler,
            )
        };
        let selection = pruning().map_err(|error| error.about("prune"))?;
        match &options.filter {
            Some(text) => Ok(selection.and(parse_lance_filter(text, self)?)),
            None => Ok(selection),
        }
    }
}
