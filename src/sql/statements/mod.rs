//! `CREATE EXTERNAL TABLE`, `INSERT` and `DELETE` on our tables.
//!
//! DataFusion's own hooks for the last two see the statement only after it has been optimized and
//! cast: `DELETE … WHERE false` arrives without a filter, and `INSERT` without the attributes that
//! the table lacks. So the providers leave those hooks unimplemented, and [`Changes`] replaces the
//! statement while it is whole.

mod create;
pub(crate) mod delete;
mod insert;
mod prepare;

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result, not_impl_err, plan_err};
use datafusion::config::ConfigOptions;
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{
    DmlStatement, Expr, LogicalPlan, LogicalPlanBuilder, TableType, WriteOp, col, lit,
};
use datafusion::optimizer::AnalyzerRule;
use datafusion::physical_plan::ExecutionPlan;
use futures::future::BoxFuture;

pub(crate) use create::{FORMAT, Factory};
pub(crate) use prepare::{NoPreparedChanges, RewritePrepared};

use super::deferred::DeferredTable;
use super::engine::planning_state;
use super::functions::{counts_row, counts_schema};
use super::views::{DatasetsTable, PointsTable};
use crate::Table;

const COUNT: &str = "count";

/// Carries out a statement, and returns the number of datasets that it added or removed.
type Action = Arc<dyn Fn(SessionState) -> BoxFuture<'static, crate::Result<u64>> + Send + Sync>;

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
fn target(statement: &DmlStatement) -> Result<Option<Table>> {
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
    let location = table.location().to_string();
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
    let label = format!("{} {location}", statement.op);
    let provider = provider_as_source(Arc::new(StatementTable { label, action }));
    LogicalPlanBuilder::scan(statement.table_name.clone(), provider, None)?
        .project([col(COUNT).alias(COUNT)])?
        .build()
}

/// Stands in for a statement. It is scanned once, and only then is there a session to run it in.
struct StatementTable {
    label: String,
    action: Action,
}

impl fmt::Debug for StatementTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.label)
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
        let change = DeferredTable::change(
            self.label.clone(),
            self.schema(),
            Arc::new(move |_| {
                let count = action(state.clone());
                Box::pin(async move { Ok(counts_row(&[count.await?])) })
            }),
        );
        change.scan(session, projection, filters, limit).await
    }
}
