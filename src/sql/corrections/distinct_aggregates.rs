//! DataFusion turns a `DISTINCT` aggregate into a second grouping. Its rule fails if two columns of
//! the result would print alike, as a key and its cast do. It only saves work, so such an
//! aggregation stays as it is.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::single_distinct_to_groupby::SingleDistinctToGroupBy;
use datafusion::optimizer::{ApplyOrder, Optimizer, OptimizerConfig, OptimizerRule};

pub(super) fn let_rule_fail(optimizer: &mut Optimizer) {
    for rule in &mut optimizer.rules {
        if rule.name() == SingleDistinctToGroupBy::new().name() {
            *rule = Arc::new(IfItWorks(Arc::clone(rule)));
        }
    }
}

#[derive(Debug)]
struct IfItWorks(Arc<dyn OptimizerRule + Send + Sync>);

impl OptimizerRule for IfItWorks {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.0.apply_order()
    }

    fn rewrite(
        &self,
        node: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        if !matches!(node, LogicalPlan::Aggregate(_)) {
            return Ok(Transformed::no(node));
        }
        let rewritten = self.0.rewrite(node.clone(), config);
        Ok(rewritten.unwrap_or(Transformed::no(node)))
    }
}

#[cfg(test)]
mod tests {
    use crate::sql::corrections::plain_session::answer;

    #[tokio::test]
    async fn datafusion_refuses_a_distinct_aggregate_by_a_key_and_its_cast() {
        let create = "CREATE TABLE t (i INT) AS VALUES (1)";
        let query = "SELECT TRY_CAST(i AS BIGINT) AS b, i, sum(DISTINCT i) FROM t GROUP BY 1, 2";
        let error = answer(&[create, query]).await.unwrap_err().to_string();
        assert!(error.contains("single_distinct_aggregation"), "{error}");
    }
}
