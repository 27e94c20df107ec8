//! Refuses changes of which DataFusion would ignore a part, and so change too many rows.

use datafusion::common::tree_node::TreeNode;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{LogicalPlan, WriteOp};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{self, FromTable, TableFactor};

use crate::{Error, Result};

/// The planner takes the name of the table from a `DELETE`, and drops whatever follows it.
pub(crate) fn refuse_ignored_clauses(statement: &Statement) -> Result<()> {
    let inner = match statement {
        Statement::Explain(explain) => return refuse_ignored_clauses(&explain.statement),
        Statement::Statement(inner) => inner.as_ref(),
        _ => return Ok(()),
    };
    let ast::Statement::Delete(delete) = inner else {
        return Ok(());
    };
    let (FromTable::WithFromKeyword(targets) | FromTable::WithoutKeyword(targets)) = &delete.from;
    for target in targets {
        if let TableFactor::Table { name, .. } = &target.relation
            && target.relation.to_string() != name.to_string()
        {
            return Err(Error::Query(format!(
                "DELETE FROM {}: only WHERE may follow the name of the table, and no alias",
                target.relation
            )));
        }
    }
    Ok(())
}

/// DataFusion's own tables get just the filters that are left in the optimized plan.
pub(crate) fn refuse_ignored_conditions(plan: &LogicalPlan, state: &SessionState) -> Result<()> {
    let is_filtered_change = |node: &LogicalPlan| matches!(node, LogicalPlan::Dml(change) if matches!(change.op, WriteOp::Delete | WriteOp::Update));
    let hides_condition = |node: &LogicalPlan| {
        Ok(match node {
            LogicalPlan::Dml(_) | LogicalPlan::Projection(_) | LogicalPlan::Filter(_) => false,
            LogicalPlan::TableScan(scan) => scan.fetch.is_some(),
            _ => true,
        })
    };
    let loses_condition =
        |node: &LogicalPlan| Ok(is_filtered_change(node) && node.exists(hides_condition)?);
    if plan.exists(|node| Ok(is_filtered_change(node)))?
        && state.optimize(plan)?.exists(loses_condition)?
    {
        return Err(Error::Query(
            "with a subquery, a LIMIT or a condition that is never true, DataFusion would change \
             every row of this table; use a plain WHERE"
                .into(),
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::sql::corrections::plain_session::answer;

    #[tokio::test]
    async fn datafusion_deletes_rows_that_the_statement_spares() {
        for delete in [
            "DELETE FROM t WHERE false",
            "DELETE FROM t TABLESAMPLE (0 PERCENT)",
        ] {
            let create = "CREATE TABLE t AS VALUES (1), (2)";
            assert_eq!(answer(&[create, delete]).await.unwrap(), "2", "{delete}");
        }
    }
}
