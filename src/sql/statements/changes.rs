//! The analyzer rule that puts a table of ours in the place of `INSERT` and `DELETE`.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result, not_impl_err, plan_err};
use datafusion::config::ConfigOptions;
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::logical_expr::{
    DmlStatement, Expr, LogicalPlan, LogicalPlanBuilder, TableType, WriteOp, col, lit,
};
use datafusion::optimizer::AnalyzerRule;
use datafusion::physical_plan::ExecutionPlan;

use super::action::Action;
use super::{delete, insert};
use crate::sql::functions::{counts_row, counts_schema};
use crate::sql::physical_plan::Deferred;
use crate::sql::planner::planning_state;
use crate::sql::providers::{DatasetsTable, DeferredTable, PointsTable};
use crate::table::{Location, Table};

const COUNT: &str = "count";

/// The analyzer rule that takes over `INSERT` and `DELETE`.
#[derive(Debug)]
pub(crate) struct Changes;

impl AnalyzerRule for Changes {
    fn name(&self) -> &str {
        "lance_nd_changes"
    }

    fn analyze(&self, plan: LogicalPlan, _config: &ConfigOptions) -> Result<LogicalPlan> {
        let replaced = plan.transform_down(|plan| {
            if let LogicalPlan::Dml(statement) = &plan
                && let Some(table) = target(statement)?
            {
                return Ok(Transformed::yes(replace(statement, table)?));
            }
            Ok(Transformed::no(plan))
        })?;
        Ok(replaced.data)
    }
}

/// The table that a statement changes, if it is ours.
pub(super) fn target(statement: &DmlStatement) -> Result<Option<Table>> {
    let name = &statement.table_name;
    let Ok(provider) = source_as_provider(&statement.target) else {
        return Ok(None);
    };
    if provider.is::<PointsTable>() {
        return plan_err!("{name} is a points view and read-only; change its datasets instead");
    }
    match provider.downcast_ref::<DatasetsTable>() {
        Some(view) if view.follows_latest() => Ok(Some(view.table().clone())),
        Some(view) => plan_err!(
            "{name} is pinned to version {} and read-only",
            view.table().version()
        ),
        None => Ok(None),
    }
}

fn replace(statement: &DmlStatement, table: Table) -> Result<LogicalPlan> {
    let location = table.location().clone();
    let action = match &statement.op {
        WriteOp::Insert(op) => insert::action(&statement.input, *op, table)?,
        WriteOp::Delete => delete::action(&statement.input, table)?,
        WriteOp::Truncate => delete::action_where(lit(true), table),
        other => {
            return not_impl_err!(
                "{other} of a lance-nd table; insert the new datasets and delete the old ones"
            );
        }
    };
    let name = statement.op.to_string();
    let provider = provider_as_source(Arc::new(StatementTable {
        name,
        location,
        action,
    }));
    LogicalPlanBuilder::scan(statement.table_name.clone(), provider, None)?
        .project([col(COUNT).alias(COUNT)])?
        .build()
}

/// Stands in for a statement. It is scanned once, and only then is there a session to run it in.
struct StatementTable {
    name: String,
    location: Location,
    action: Action,
}

impl fmt::Debug for StatementTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.location)
    }
}

#[async_trait]
impl TableProvider for StatementTable {
    fn schema(&self) -> SchemaRef {
        counts_schema(&[COUNT])
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let (state, action) = (planning_state(session)?, Arc::clone(&self.action));
        let change = Deferred::change(
            &self.name,
            &self.location,
            self.schema(),
            Arc::new(move |_| {
                let count = action(state.clone());
                Box::pin(async move { Ok(counts_row(&[count.await?])) })
            }),
        );
        DeferredTable(change)
            .scan(session, projection, filters, limit)
            .await
    }
}
