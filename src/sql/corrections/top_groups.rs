//! For `ORDER BY max(x) LIMIT n`, DataFusion keeps only the best groups as it goes, and drops
//! those in which `x` is always NULL. Without that rule, all groups are made and then sorted.

use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::physical_optimizer::topk_aggregation::TopKAggregation;

pub(super) fn remove_rule(optimizer: &mut PhysicalOptimizer) {
    let faulty = TopKAggregation::new();
    optimizer.rules.retain(|rule| rule.name() != faulty.name());
}

#[cfg(test)]
mod tests {
    use crate::sql::corrections::plain_session::answer;

    #[tokio::test]
    async fn datafusion_drops_a_group_without_values() {
        let create = "CREATE TABLE t (k INT, x INT) AS VALUES (1, 5), (2, NULL)";
        let query = "SELECT k, max(x) AS m FROM t GROUP BY k ORDER BY m DESC NULLS FIRST LIMIT 1";
        assert_eq!(answer(&[create, query]).await.unwrap(), "1");
    }
}
