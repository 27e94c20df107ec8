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

use super::dimensions::Dimensions;
use super::points_columns::{self, describe};
use super::used_names::UsedNames;
use super::versions::Versions;
use crate::Result;
use crate::nd::is_variable;
use crate::sql::physical_plan::{PointsExec, column_names, filter_support, partitions};
use crate::table::Table;
use crate::table::scan::{Anchor, ColumnSource, Misfit, ScanDescription, ViewColumn};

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
    dimensions: Dimensions,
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
        let dimensions = Dimensions::of(&table).await?;
        Self::with_dimensions(table, dimensions, follow_latest, options, used)
    }

    /// The same for one who has the `dimensions` of `table`.
    pub(crate) fn with_dimensions(
        table: Table,
        dimensions: Dimensions,
        follow_latest: bool,
        options: PointsOptions,
        used: &UsedNames,
    ) -> Result<Self> {
        let versions = Versions::new(table, follow_latest);
        let table = &versions.defining;
        let anchor = points_columns::anchor(table, &dimensions, options.anchor.as_ref())?;
        let columns = points_columns::columns(table, &dimensions, &anchor, &options.attrs, used)?;
        Ok(Self {
            schema: ViewColumn::schema(&columns),
            columns: columns.into(),
            versions,
            options,
            anchor,
            dimensions,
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

    /// Its columns, each with where it comes from.
    pub(crate) fn columns(&self) -> &[ViewColumn] {
        &self.columns
    }

    /// The options that the view was made with.
    pub(crate) fn options(&self) -> &PointsOptions {
        &self.options
    }

    /// Why the variable `name` is not a column, if it is a variable and not a column.
    pub(crate) fn why_not_a_column(&self, name: &str) -> Option<String> {
        let is_variable = self.table().field(name).is_some_and(|it| is_variable(it));
        let dims = (is_variable && self.schema.index_of(name).is_err())
            .then(|| self.dimensions.lists(name))?;
        Some(format!(
            "'{name}' is not a column of the points view: its dimensions {} are not among those \
             of the anchor '{}', {}. Take it as the anchor, or query it in nd_datasets",
            describe(dims),
            self.anchor,
            describe(self.dimensions.lists(&self.anchor))
        ))
    }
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
        let dimensions = match Arc::ptr_eq(&table, &self.versions.defining) {
            true => self.dimensions.clone(),
            false => Dimensions::of(&table).await?,
        };
        let reaches = dimensions.reaches(&self.anchor);
        let column = |index: usize| {
            let mut column = self.columns[index].clone();
            if let ColumnSource::Elements { .. } = column.source {
                column.source = dimensions.source(column.field.name(), &self.anchor, &reaches);
            }
            column
        };
        let filters: Vec<Expr> = filters.iter().cloned().map(unnormalize_col).collect();
        let named = column_names(&filters).into_iter();
        let filter_columns = named.map(|name| Ok(column(self.schema.index_of(name)?)));
        let filter_columns: Vec<_> = filter_columns.collect::<Result<_>>()?;
        let indices = projection
            .cloned()
            .unwrap_or_else(|| (0..self.columns.len()).collect());
        let columns: Vec<_> = indices.into_iter().map(column).collect();
        let has_anchor = |fragment| table.fragment_has(fragment, &self.anchor);
        let read = columns.iter().chain(&filter_columns);
        let scan = ScanDescription {
            partitions: partitions(&table, session, has_anchor),
            anchor: Some(Anchor {
                variable: self.anchor.clone(),
                dims: dimensions.only_list(&self.anchor),
                misfit: self.options.misfit,
                links: dimensions.links_to(read, &self.anchor, &reaches),
            }),
            columns,
            filter_columns,
            table,
            filters,
            limit,
        };
        Ok(Arc::new(PointsExec::new(scan, session.execution_props())?))
    }
}
