//! The points view: one row per cell of an anchor variable.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result as DataFusionResult;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use serde::{Deserialize, Serialize};

use super::points_columns::{self, describe, lists_of};
use super::used_names::UsedNames;
use super::versions::Versions;
use crate::Result;
use crate::sql::physical_plan::{PointsExec, column_names, filter_support, partitions};
use crate::table::Table;
use crate::table::scan::{Anchor, ColumnSource, Misfit, ScanDescription, ViewColumn};
use crate::table::schema::DimensionLists;

/// The options of a [`PointsTable`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PointsOptions {
    /// The variable whose cells are the rows. It may be left out if the dimensions of one
    /// variable hold those of all others.
    pub anchor: Option<String>,
    /// What to do where a column's variable does not fit the anchor.
    pub misfit: Misfit,
    /// Variable attributes to add as columns, each written as `variable.key`.
    pub attrs: Vec<String>,
}

/// A table with one row per cell of an anchor variable, to which other variables are broadcast.
#[derive(Clone, Debug)]
pub struct PointsTable {
    pub(crate) versions: Versions,
    options: PointsOptions,
    anchor: String,
    lists: Arc<DimensionLists>,
    columns: Arc<[ViewColumn]>,
    schema: SchemaRef,
}

impl PointsTable {
    /// The view of `table`. With `follow_latest`, each query reads the latest version, but the
    /// columns stay those of `table`.
    pub async fn new(table: Table, follow_latest: bool, options: PointsOptions) -> Result<Self> {
        Self::with_variables(table, follow_latest, options, &UsedNames::default()).await
    }

    /// The same with only the variables that are `used`.
    pub(crate) async fn with_variables(
        table: Table,
        follow_latest: bool,
        options: PointsOptions,
        used: &UsedNames,
    ) -> Result<Self> {
        let lists = dimension_lists(&table).await?;
        Self::with_lists(table, lists, follow_latest, options, used)
    }

    /// The same for one who has the dimension `lists` of `table`.
    pub(crate) fn with_lists(
        table: Table,
        lists: Arc<DimensionLists>,
        follow_latest: bool,
        options: PointsOptions,
        used: &UsedNames,
    ) -> Result<Self> {
        let versions = Versions::new(table, follow_latest);
        let table = &versions.defining;
        let anchor = points_columns::anchor(table, &lists, options.anchor.as_ref())?;
        let columns = points_columns::columns(table, &lists, &anchor, &options.attrs, used)?;
        Ok(Self {
            schema: ViewColumn::schema(&columns),
            columns: columns.into(),
            versions,
            options,
            anchor,
            lists,
        })
    }

    /// The version that gave the view its columns.
    pub fn table(&self) -> &Table {
        &self.versions.defining
    }

    /// Whether each query reads the latest version.
    pub(crate) fn follows_latest(&self) -> bool {
        self.versions.pinned.is_none()
    }

    /// The options that the view was made with.
    pub(crate) fn options(&self) -> &PointsOptions {
        &self.options
    }

    /// Why the variable `name` is not a column, if it is a variable and not a column.
    pub(crate) fn why_not_a_column(&self, name: &str) -> Option<String> {
        let dims = self
            .lists
            .get(name)
            .filter(|_| self.schema.index_of(name).is_err())?;
        Some(format!(
            "'{name}' is not a column of the points view: its dimensions {} are not among those \
             of the anchor '{}', {}. Take it as the anchor, or query it in nd_datasets",
            describe(dims),
            self.anchor,
            describe(lists_of(&self.lists, &self.anchor))
        ))
    }

    /// The column at `index`, with what `lists` tell about its variable.
    fn column(&self, index: usize, lists: &DimensionLists) -> ViewColumn {
        let mut column = self.columns[index].clone();
        if let ColumnSource::Elements { dims, coarse } = &mut column.source {
            let rank = |variable| lists_of(lists, variable).iter().map(Vec::len).max();
            *coarse = rank(column.field.name()) < rank(&self.anchor);
            *dims = only_list(lists, column.field.name());
        }
        column
    }
}

fn only_list(lists: &DimensionLists, variable: &str) -> Option<Vec<String>> {
    match lists_of(lists, variable) {
        [only] => Some(only.clone()),
        _ => None,
    }
}

async fn dimension_lists(table: &Table) -> Result<Arc<DimensionLists>> {
    if let Some(lists) = table.known_dimension_lists() {
        return Ok(lists);
    }
    let table = table.clone();
    table
        .runtime()
        .run(async move { table.dimension_lists().await })
        .await
}

#[async_trait]
impl TableProvider for PointsTable {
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
        let lists = match Arc::ptr_eq(&table, &self.versions.defining) {
            true => self.lists.clone(),
            false => dimension_lists(&table).await?,
        };
        let filters: Vec<Expr> = filters.iter().cloned().map(unnormalize_col).collect();
        let named = column_names(&filters).into_iter();
        let filter_columns = named.map(|name| Ok(self.column(self.schema.index_of(name)?, &lists)));
        let indices = projection
            .cloned()
            .unwrap_or_else(|| (0..self.columns.len()).collect());
        let has_anchor = |fragment| table.fragment_has(fragment, &self.anchor);
        let scan = ScanDescription {
            partitions: partitions(&table, session, has_anchor),
            columns: indices
                .into_iter()
                .map(|index| self.column(index, &lists))
                .collect(),
            filter_columns: filter_columns.collect::<Result<_>>()?,
            anchor: Some(Anchor {
                variable: self.anchor.clone(),
                dims: only_list(&lists, &self.anchor),
                misfit: self.options.misfit,
            }),
            table,
            filters,
            limit,
        };
        Ok(Arc::new(PointsExec::new(scan, session.execution_props())?))
    }
}
