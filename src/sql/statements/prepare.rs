//! `PREPARE`, which optimizes a statement before any analyzer has seen it.

use datafusion::common::tree_node::Transformed;
use datafusion::common::{Result, not_impl_err};
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::analyzer::function_rewrite::ApplyFunctionRewrites;
use datafusion::optimizer::{AnalyzerRule, OptimizerConfig, OptimizerRule};

/// Applies the function rewrites, and must be the first rule. Otherwise `v.values BETWEEN a AND b`
/// would be split into two comparisons, which two different elements can satisfy.
#[derive(Debug)]
pub(crate) struct RewritePrepared(pub(crate) ApplyFunctionRewrites);

impl OptimizerRule for RewritePrepared {
    fn name(&self) -> &str {
        "lance_nd_rewrite_prepared"
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        // Only a plan that is being prepared has no start time.
        if config.query_execution_start_time().is_some() {
            return Ok(Transformed::no(plan));
        }
        Ok(Transformed::yes(self.0.analyze(plan, &config.options())?))
    }
}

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
            && super::target(statement)?.is_some()
        {
            return not_impl_err!("a change of a lance-nd table cannot be prepared");
        }
        Ok(Transformed::no(plan))
    }
}
