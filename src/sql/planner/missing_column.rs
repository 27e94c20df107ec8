//! Explains why a variable that a query names is not a column of its points view.

use std::ops::ControlFlow;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DataFusionError, SchemaError};
use datafusion::datasource::source_as_provider;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::{CopyToSource, Statement};
use datafusion::sql::sqlparser::ast::{TableFactor, Visit, Visitor};

use crate::Error;
use crate::sql::providers::PointsTable;

/// Replaces the error for an unknown column, if that is a variable which does not fit the anchor
/// of a points view in `statement`. Other errors pass through.
///
/// DataFusion resolves a name without asking the provider, so the relations are planned again.
pub(crate) async fn explain_missing_column(
    state: &SessionState,
    statement: &Statement,
    error: DataFusionError,
) -> DataFusionError {
    let DataFusionError::SchemaError(cause, _) = error.find_root() else {
        return error;
    };
    let SchemaError::FieldNotFound { field, .. } = cause.as_ref() else {
        return error;
    };
    let mut relations = Relations::default();
    relations.add(statement);
    for relation in relations.0 {
        if let Ok(plan) = state
            .create_logical_plan(&format!("SELECT 1 FROM {relation}"))
            .await
            && let Some(reason) = why_not_a_column(&plan, &field.name)
        {
            return Error::Query(reason).into();
        }
    }
    error
}

fn why_not_a_column(plan: &LogicalPlan, name: &str) -> Option<String> {
    let mut reason = None;
    let visited = plan.apply_with_subqueries(|node| {
        if let LogicalPlan::TableScan(scan) = node
            && let Some(view) = source_as_provider(&scan.source)?.downcast_ref::<PointsTable>()
        {
            reason = reason.take().or_else(|| view.why_not_a_column(name));
        }
        Ok(TreeNodeRecursion::Continue)
    });
    visited.ok().and(reason)
}

/// The tables and table functions of a statement, as SQL.
#[derive(Default)]
struct Relations(Vec<String>);

impl Relations {
    fn add(&mut self, statement: &Statement) {
        match statement {
            Statement::Statement(statement) => _ = statement.visit(self),
            Statement::Explain(explain) => self.add(&explain.statement),
            Statement::CopyTo(copy) => {
                if let CopyToSource::Query(query) = &copy.source {
                    _ = query.visit(self);
                }
            }
            _ => {}
        }
    }
}

impl Visitor for Relations {
    type Break = ();

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        if matches!(factor, TableFactor::Table { .. }) {
            self.0.push(factor.to_string());
        }
        ControlFlow::Continue(())
    }
}
