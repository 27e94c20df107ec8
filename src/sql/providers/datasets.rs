//! The datasets view: one row per dataset.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result as DataFusionResult;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;

use super::used_names::UsedNames;
use super::versions::Versions;
use crate::Result;
use crate::sql::physical_plan::{DatasetsExec, column_names, filter_support, partitions};
use crate::table::Table;
use crate::table::names::{KEY, RESTORE, SOURCE, is_hidden};
use crate::table::scan::{ColumnSource, ScanDescription, ViewColumn};

/// A table with one row per dataset: its variables as nd structs, `__global_attrs__`, and `_key`
/// if it has keys.
#[derive(Clone, Debug)]
pub struct DatasetsTable {
    pub(crate) versions: Versions,
    schema: SchemaRef,
}

impl DatasetsTable {
    /// The view of `table`. With `follow_latest`, each query reads the latest version, but the
    /// columns stay those of `table`.
    pub fn new(table: Table, follow_latest: bool) -> Self {
        Self::with_variables(table, follow_latest, &UsedNames::default())
    }

    /// The same with only the variables that are `used`.
    pub(crate) fn with_variables(table: Table, follow_latest: bool, used: &UsedNames) -> Self {
        let stored = table.schema();
        let visible = stored
            .fields()
            .iter()
            .filter(|field| !is_hidden(field.name()) && used.has(field.name()));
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
    pub(crate) fn annotated(&self) -> Self {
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
        let source = ColumnSource::Stored(stored.to_string());
        ViewColumn { field, source }
    }

    /// A scan of `table` that has yet to get its partitions and its output.
    pub(crate) fn filtered(
        &self,
        table: Arc<Table>,
        filters: Vec<Expr>,
    ) -> Result<ScanDescription> {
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
        Ok(filters
            .iter()
            .map(|filter| filter_support(filter))
            .collect())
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
        Ok(Arc::new(DatasetsExec::new(
            scan,
            session.execution_props(),
        )?))
    }
}
