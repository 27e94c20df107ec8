//! DataFusion drops the keys of a `GROUP BY` that follow from the others. Its rule fails on a cast
//! of another key, and makes a group out of no rows if all keys are constant. So it is left out.

use datafusion::optimizer::eliminate_group_by_constant::EliminateGroupByConstant;
use datafusion::optimizer::{Optimizer, OptimizerRule};

pub(super) fn remove_rule(optimizer: &mut Optimizer) {
    let faulty = EliminateGroupByConstant::new();
    optimizer.rules.retain(|rule| rule.name() != faulty.name());
}

#[cfg(test)]
mod tests {
    use crate::sql::corrections::plain_session::answer;

    #[tokio::test]
    async fn datafusion_refuses_a_key_beside_its_cast() {
        let create = "CREATE TABLE t (i INT) AS VALUES (1)";
        let query = "SELECT count(*) FROM (SELECT CAST(i AS DOUBLE) AS x, i FROM t GROUP BY 1, 2)";
        assert!(answer(&[create, query]).await.is_err());
    }
}
