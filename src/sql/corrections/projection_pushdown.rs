//! DataFusion's rule that moves projections down a physical plan fails on some joins that give only
//! one side, and makes the condition of a merge join read the wrong columns. It only saves work, so
//! such a plan stays as it is.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::TreeNode;
use datafusion::config::ConfigOptions;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::physical_optimizer::projection_pushdown::ProjectionPushdown;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::SortMergeJoinExec;

pub(super) fn let_rule_fail(optimizer: &mut PhysicalOptimizer) {
    for rule in &mut optimizer.rules {
        if rule.name() == ProjectionPushdown::new().name() {
            *rule = Arc::new(IfItWorks(Arc::clone(rule)));
        }
    }
}

#[derive(Debug)]
struct IfItWorks(Arc<dyn PhysicalOptimizerRule + Send + Sync>);

impl PhysicalOptimizerRule for IfItWorks {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        config: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let has_condition = |node: &Arc<dyn ExecutionPlan>| {
            let join = node.downcast_ref::<SortMergeJoinExec>();
            Ok(join.is_some_and(|join| join.filter().is_some()))
        };
        if plan.exists(has_condition)? {
            return Ok(plan);
        }
        Ok(self.0.optimize(Arc::clone(&plan), config).unwrap_or(plan))
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    fn schema_check(&self) -> bool {
        self.0.schema_check()
    }
}

#[cfg(test)]
mod tests {
    use crate::sql::corrections::plain_session::answer;

    #[tokio::test]
    async fn datafusion_fails_on_a_comparison_with_all_of_a_parquet_file() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("t.parquet").display().to_string();
        let script = [
            "SET datafusion.execution.target_partitions = 2",
            "CREATE TABLE m (id BIGINT, x DOUBLE, f FLOAT) AS VALUES (0, 0, 0), (1, 1, 1)",
            &format!("COPY m TO '{file}'"),
            &format!("CREATE EXTERNAL TABLE t STORED AS PARQUET LOCATION '{file}'"),
            "SELECT id FROM t WHERE x >= ALL (SELECT f FROM t WHERE id = 1)",
        ];
        let error = answer(&script).await.unwrap_err().to_string();
        assert!(error.contains("ProjectionPushdown"), "{error}");
    }
}
