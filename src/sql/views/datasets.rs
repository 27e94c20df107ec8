//! The datasets view: one row per dataset.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result as DataFusionResult};
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};

use super::exec::{PartitionRun, ScanExec, partitions};
use super::filter::{ScanFilter, column_names, pushdown};
use super::lowering::lower;
use super::versions::Versions;
use crate::Result;
use crate::sql::named::Named;
use crate::table::names::{KEY, RESTORE, SOURCE, is_hidden};
use crate::table::scan::{READ_AHEAD, ScanDescription, Source, ViewColumn};
use crate::table::{RowSelector, Table, runtime};

/// A table with one row per dataset: its variables as nd structs, `__global_attrs__`, and `_key`
/// if it has keys.
#[derive(Clone, Debug)]
pub struct DatasetsTable {
    pub(super) versions: Versions,
    schema: SchemaRef,
}

impl DatasetsTable {
    /// The view of `table`. With `follow_latest`, each query reads the latest version, but the
    /// columns stay those of `table`.
    pub fn new(table: Table, follow_latest: bool) -> Self {
        Self::narrowed(table, follow_latest, &Named::default())
    }

    /// The same with only the variables that are `named`.
    pub(in crate::sql) fn narrowed(table: Table, follow_latest: bool, named: &Named) -> Self {
        let stored = table.schema();
        let visible = stored
            .fields()
            .iter()
            .filter(|field| !is_hidden(field.name()) && named.has(field.name()));
        let mut fields: Vec<_> = visible.cloned().collect();
        if let Some(key) = table.field(KEY) {
            let name = extra_name("_key", |name| table.field(name).is_some());
            fields.push(Field::new(name, key.data_type().clone(), true).into());
        }
        Self {
            versions: Versions::new(table, follow_latest),
            schema: Arc::new(Schema::new(fields)),
        }
    }

    /// The same view with each dataset's source and record, for a write that keeps its key.
    pub(in crate::sql) fn annotated(&self) -> Self {
        let hidden = [(SOURCE, DataType::Utf8), (RESTORE, DataType::Binary)];
        let hidden = hidden.map(|(name, data_type)| Arc::new(Field::new(name, data_type, true)));
        let fields = self.schema.fields().iter().cloned().chain(hidden);
        Self {
            versions: self.versions.clone(),
            schema: Arc::new(Schema::new(fields.collect::<Vec<_>>())),
        }
    }

    /// The version that gave the view its columns.
    pub fn table(&self) -> &Table {
        &self.versions.defining
    }

    /// Whether each query reads the latest version.
    pub(crate) fn follows_latest(&self) -> bool {
        self.versions.pinned.is_none()
    }

    fn column(&self, index: usize) -> ViewColumn {
        let field = self.schema.fields()[index].clone();
        let is_key = field.data_type().is_string() && !is_hidden(field.name());
        let stored = if is_key { KEY } else { field.name() };
        let source = Source::Stored(stored.to_string());
        ViewColumn { field, source }
    }

    /// A scan of `table` that has yet to get its partitions and its output.
    fn filtered(&self, table: Arc<Table>, filters: Vec<Expr>) -> Result<ScanDescription> {
        let named = column_names(&filters).into_iter();
        let filter_columns = named.map(|name| Ok(self.column(self.schema.index_of(name)?)));
        Ok(ScanDescription {
            table,
            partitions: Vec::new(),
            columns: Vec::new(),
            filter_columns: filter_columns.collect::<Result<_>>()?,
            filters,
            anchor: None,
            limit: None,
        })
    }
}

/// `name`, with underscores added until it is not a variable's.
pub(super) fn extra_name(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut name = name.to_string();
    while is_taken(&name) {
        name.push('_');
    }
    name
}

#[async_trait]
impl TableProvider for DatasetsTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> DataFusionResult<Vec<TableProviderFilterPushDown>> {
        Ok(filters.iter().map(|filter| pushdown(filter)).collect())
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        let table = self.versions.for_query(session).await?;
        let indices = projection.cloned();
        let indices = indices.unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        let scan = ScanDescription {
            partitions: partitions(&table, session, |_| true),
            columns: indices
                .into_iter()
                .map(|index| self.column(index))
                .collect(),
            limit,
            ..self.filtered(
                table,
                filters.iter().cloned().map(unnormalize_col).collect(),
            )?
        };
        Ok(Arc::new(ScanExec::new(scan, session.execution_props())?))
    }
}

/// Selects the datasets for which `predicate`, over the datasets view of `table`, is true.
pub(crate) fn row_selector(
    predicate: Expr,
    table: &Table,
    session: &dyn Session,
) -> Result<Arc<dyn RowSelector>> {
    let view = DatasetsTable::new(table.clone(), false);
    let schema = DFSchema::try_from(view.schema())?;
    let predicate = unnormalize_col(predicate).transform_up(|expr| {
        Ok(lower(&expr, &schema).map_or(Transformed::no(expr), Transformed::yes))
    });
    let scan = view.filtered(view.versions.defining.clone(), vec![predicate?.data])?;
    Ok(ScanFilter::new(&scan, session.execution_props())?.selection)
}

/// The datasets of one partition.
pub(super) fn read(run: Arc<PartitionRun>) -> BoxStream<'static, Result<RecordBatch>> {
    let stored = run.scan.columns.iter().filter_map(ViewColumn::stored_field);
    let stored = Arc::new(Schema::new(stored.collect::<Vec<_>>()));
    let schema = run.scan.schema();
    let chunks = run.candidates(stored.clone(), run.batch_size, run.scan.limit);
    let reads = chunks.map_ok(move |chunk| {
        let (run, stored) = (run.clone(), stored.clone());
        runtime::run(async move {
            let (table, counters) = (&run.scan.table, &run.counters);
            let chunk = run.filter.selection.confirm(table, chunk, counters).await?;
            let batch = chunk.read(table, &stored, counters).await?;
            run.matched.add(batch.num_rows());
            let reservation = run.reserve(batch.get_array_memory_size())?;
            Ok((batch, reservation))
        })
    });
    let renamed = reads.try_buffered(READ_AHEAD).map(move |read| {
        let (batch, _reservation) = read?;
        super::exec::batch(schema.clone(), batch.columns().to_vec(), batch.num_rows())
    });
    renamed.boxed()
}
