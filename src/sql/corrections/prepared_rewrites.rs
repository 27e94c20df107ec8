//! `PREPARE` optimizes a statement before the analyzer has seen it.

use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::analyzer::function_rewrite::ApplyFunctionRewrites;
use datafusion::optimizer::{AnalyzerRule, OptimizerConfig, OptimizerRule};
use datafusion::prelude::{DataFrame, SessionContext};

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

/// Runs a `PREPARE` of our own sessions without the optimizer, so that all corrections see the
/// statement as it was written. `EXECUTE` optimizes it in any case.
pub(crate) async fn prepare_as_written(
    context: &SessionContext,
    prepare: LogicalPlan,
) -> Result<DataFrame> {
    let swap_passes = |passes| {
        let shared = context.state_ref();
        let mut state = shared.write();
        std::mem::replace(
            &mut state.config_mut().options_mut().optimizer.max_passes,
            passes,
        )
    };
    let passes = swap_passes(0);
    let outcome = context.execute_logical_plan(prepare).await;
    swap_passes(passes);
    outcome
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use datafusion::execution::FunctionRegistry;
    use datafusion::prelude::SessionContext;

    use crate::sql::corrections::time_literals::TimeLiterals;

    #[tokio::test]
    async fn datafusion_prepares_without_the_rewrites() {
        let mut context = SessionContext::new();
        context
            .register_function_rewrite(Arc::new(TimeLiterals))
            .unwrap();
        let query = "SELECT TIMESTAMP '2300-01-01'";
        context.sql(query).await.unwrap().collect().await.unwrap();
        assert!(context.sql(&format!("PREPARE p AS {query}")).await.is_err());
    }
}
