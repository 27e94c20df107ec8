//! `PREPARE`, which optimizes a statement before any analyzer has seen it.

use datafusion::common::tree_node::Transformed;
use datafusion::common::{Result, not_impl_err};
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

use super::changes::target;

/// Refuses `INSERT` and `DELETE`, which the optimizer would change beyond recognition.
#[derive(Debug)]
pub(crate) struct NoPreparedChanges;

impl OptimizerRule for NoPreparedChanges {
    fn name(&self) -> &str {
        "lance_nd_no_prepared_changes"
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        _config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        if let LogicalPlan::Dml(statement) = &plan
            && target(statement)?.is_some()
        {
            return not_impl_err!("a change of a lance-nd table cannot be prepared");
        }
        Ok(Transformed::no(plan))
    }
}
