//! The attributes of all datasets, one in each row.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use arrow::datatypes::{DataType, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result as DataFusionResult;
use datafusion::logical_expr::TableProviderFilterPushDown::{self, Exact, Inexact, Unsupported};
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;

use super::versions::Versions;
use crate::Result;
use crate::nd::{self, GLOBAL_ATTRS, batch_of};
use crate::sql::physical_plan::{
    Attribute, AttributesExec, AttributesScan, column_names, filter_support, partitions,
};
use crate::table::Table;
use crate::table::predicate::{Compiler, FunctionInfo};

#[derive(Debug)]
pub(crate) struct AttributesTable(pub Versions);

impl AttributesTable {
    pub(crate) fn new(table: Table, follow_latest: bool) -> Self {
        Self(Versions::new(table, follow_latest))
    }
}

#[async_trait]
impl TableProvider for AttributesTable {
    fn schema(&self) -> SchemaRef {
        AttributesExec::columns()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    /// A condition on just the names decides which leaves are read.
    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> DataFusionResult<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| {
            let names = column_names(std::slice::from_ref(*filter));
            let on_names = names.iter().all(|name| ["variable", "name"].contains(name));
            match on_names && filter_support(filter) == Exact {
                true => Inexact,
                false => Unsupported,
            }
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _limit: Option<usize>,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        let table = self.0.for_query(session).await?;
        let mut attributes = all_attributes(&table);
        for filter in filters {
            // DataFusion applies it again, and meets an error if some dataset has the attribute.
            attributes = passing(&attributes, filter, session).unwrap_or(attributes);
        }
        let scan = AttributesScan {
            partitions: partitions(&table, session, |_| !attributes.is_empty()),
            attributes,
            projection: projection.cloned(),
        };
        Ok(Arc::new(AttributesExec::new(table, scan)?))
    }
}

/// The global ones, then those of each variable.
fn all_attributes(table: &Table) -> Vec<Attribute> {
    let mut attributes = Vec::new();
    if let Some(DataType::Struct(fields)) = table.field(GLOBAL_ATTRS).map(|it| it.data_type()) {
        attributes.extend(fields.iter().map(|it| (None, it.name().clone())));
    }
    for variable in table
        .schema()
        .fields()
        .iter()
        .filter(|it| nd::is_variable(it))
    {
        let (name, fields) = (variable.name(), nd::attr_fields(variable.data_type()));
        attributes.extend(
            fields
                .iter()
                .map(|it| (Some(name.clone()), it.name().clone())),
        );
    }
    attributes
}

fn passing(
    attributes: &[Attribute],
    filter: &Expr,
    session: &dyn Session,
) -> Result<Vec<Attribute>> {
    let compiler = Compiler {
        schema: &AttributesExec::columns(),
        functions: FunctionInfo::unknown,
        props: session.execution_props(),
    };
    let condition = compiler.compile(unnormalize_col(filter.clone()))?;
    let columns = condition.schema.fields().iter().map(|field| {
        let texts = attributes
            .iter()
            .map(|(variable, name)| match field.name() == "name" {
                true => Some(name),
                false => variable.as_ref(),
            });
        Arc::new(texts.collect::<StringArray>()) as ArrayRef
    });
    let names = batch_of(
        condition.schema.clone(),
        columns.collect(),
        attributes.len(),
    )?;
    let passed = condition.evaluate(&names)?;
    Ok(passed
        .set_indices()
        .map(|at| attributes[at].clone())
        .collect())
}
